// The calibration walk: a live picture, and one step at a time beside it.
import { get, post } from "./api.js";
import { button, card, choice, h, notice, part, row } from "./dom.js";
import { liveStage } from "./stage.js";
import { lanesStep, regionLayer } from "./steps/lanes.js";
import { pictureStep } from "./steps/picture.js";
import { saveStep } from "./steps/save.js";
import { scaleStep } from "./steps/scale.js";
import { servosStep } from "./steps/servos.js";
import { teachStep } from "./steps/teach.js";
import { timingStep } from "./steps/timing.js";
import { t } from "./text.js";

const STEPS = [
  [t("Picture"), pictureStep],
  [t("Lanes"), lanesStep],
  [t("Scale"), scaleStep],
  [t("Servos"), servosStep],
  [t("Timing"), timingStep],
  [t("Teach"), teachStep],
  [t("Save"), saveStep],
];
const CAMERA_FAULTS = {
  camera_lost: t("the camera is unplugged or cannot be opened"),
  camera_stalled: t("the camera sends no usable frames"),
  camera_frozen: t("the camera repeats one picture"),
};

export function walkView() {
  let index, step, bench;
  let edits = Promise.resolve();
  // Each edit starts from the settings as the one before left them.
  const edit = (change) => {
    const run = async () => post("bench/settings", change((await get("bench")).settings));
    return (edits = edits.then(run, run));
  };
  const editLane = (lane, change) =>
    edit(({ lanes }) => {
      change(lanes[lane]);
      return { lanes };
    });

  const [body, layer, regions] = [h(""), h(".over"), regionLayer()];
  const nav = h("nav.steps");
  const open = async (next) => {
    await step?.leave?.(bench);
    sessionStorage.step = index = next;
    step = STEPS[index][1]({ edit, editLane });
    const onward = row(
      index > 0 && button(t("Back"), () => open(index - 1)),
      index < STEPS.length - 1 && button(t("Next: {0}", STEPS[index + 1][0]), () => open(index + 1), "main.grow"),
    );
    body.replaceChildren(step.node, onward);
    layer.replaceChildren(regions, step.layer ?? "");
    nav.replaceChildren(...STEPS.map(([name], own) => button([`${own + 1}`, h("span.word", name)], () => open(own), "", { "aria-current": own === index, "aria-label": `${own + 1} ${name}` })));
    scrollTo(0, 0);
  };
  open(Number(sessionStorage.step ?? 0));

  const trouble = part((cause) => cause && notice("bad", h("b", t("There is no picture.")), h("p", CAMERA_FAULTS[cause] ?? cause)));
  const belt = part((hasRelay, runs) => hasRelay && row(button(runs ? t("Stop the belt") : t("Run the belt"), () => post("bench/belt", { on: !runs }), "grow", { "aria-pressed": runs })));
  const simulator = part((feed, speed) => {
    const restage = (change) => post("bench/simulator", { feed, speed, ...change });
    return feed && card("", row(
      choice(t("The simulator pours"), [["mixed", t("a mixture")], "good_state", "bad_state"], feed, (feed) => restage({ feed })),
      choice(t("Its belts run"), [["fast", t("fast")], ["slow", t("slowly")]], speed, (speed) => restage({ speed })),
    ));
  });
  return {
    node: h("", nav, trouble, h(".columns", h(".stays", liveStage(layer), belt, simulator), body)),
    async update() {
      bench = await get("bench");
      trouble.show(bench.trouble);
      belt.show(bench.settings.hardware?.relay_pin != null, bench.belt_runs);
      simulator.show(bench.simulator?.feed, bench.simulator?.speed);
      regions.show(bench.settings.lanes.map(({ name, roi, direction }) => ({ name, roi, direction })), bench.size, Boolean(step?.movesRegions));
      await step?.update(bench);
    },
  };
}
