import { post } from "../api.js";
import { button, card, choice, h, hint, notice, number, numberField, part, row } from "../dom.js";
import { t } from "../text.js";

const TRIM_MS = 10;

export function timingStep({ editLane }) {
  let lane = 0;
  const chooser = part((names, chosen) => (names.length ? row(choice(t("Lane"), names.map((name, index) => [index, name]), chosen, (other) => (lane = other))) : hint(t("Mark the lanes first."))));
  const distances = part((index, gateMm, fallS, flapMm, simulatedMm) => {
    const set = (key, factor = 1) => (value) => editLane(index, (own) => (own[key] = value / factor));
    return [
      row(numberField(t("Region's end to belt's end, mm"), { least: 0, most: 10000 }, gateMm, (distance_mm) => post("bench/gate", { lane: index, distance_mm }))),
      row(
        numberField(t("Fall to the flap, ms"), { least: 0, most: 5000, whole: true }, Math.round(1000 * fallS), set("fall_s", 1000)),
        numberField(t("Flap length, mm"), { least: 0, most: 1000 }, flapMm, set("flap_length_mm")),
      ),
      simulatedMm != null && notice("", t("On the simulator, a ruler would read {0} mm.", simulatedMm)),
    ];
  });
  const trial = part((index, laterMs, trims) => {
    const run = (ms) => () => post("bench/trial", { lane: index, on: ms != null, later_s: (ms ?? 0) / 1000 });
    const trim = (action) => () => post("bench/trims", { lane: index, action });
    return [
      laterMs == null
        ? row(button(t("Start the trial"), run(0)))
        : [
            h(".row.middle", button(t("Earlier"), run(laterMs - TRIM_MS)), h("b.grow", { style: "text-align: center" }, `${laterMs > 0 ? "+" : ""}${laterMs} ms`), button(t("Later"), run(laterMs + TRIM_MS))),
            row(button(t("They land cleanly now"), trim("keep"), "grow"), button(t("Stop the trial"), run(null))),
          ],
      trims.map(([speed, later]) => h("p", t("At {0} mm/s: {1} ms.", number(speed), number(1000 * later)))),
      trims.length === 1 && hint(t("If you can, change the belt's speed by a third or more and trim again. Two speeds tell a wrong distance from a delay.")),
      trims.length > 0 && row(button(t("Apply the correction"), trim("apply"), "main")),
    ];
  });
  const pace = part((speed, perHour, gapMm, neededMm) =>
    perHour
      ? [
          h("p.figure", t("{0} items an hour", number(perHour))),
          h("p", t("The belt runs at {0} mm/s. Feed evenly, with gaps of {1} mm or more; items any closer may be rejected.", speed, gapMm)),
          neededMm && notice("bad", t("At this speed the flap may be late: it needs {0} mm. Move the region upstream, or slow the belt.", neededMm)),
        ]
      : hint(t("Known once items ride in a lane.")),
  );
  return {
    node: h(
      "",
      card(t("Measure the way to the flap"), chooser, distances),
      card(t("Trial"), hint(t("Items go to each bin in turn. Trim until the flap is in place as each one arrives.")), trial),
      card(t("Highest safe feed"), pace),
    ),
    leave: () => post("bench/park"),
    update(bench) {
      const [own, seen] = [bench.settings.lanes[lane], bench.lanes[lane]];
      chooser.show(bench.settings.lanes.map(({ name }) => name), lane);
      if (!own) return;
      distances.show(lane, bench.unmeasured.lanes.includes(own.name) ? "" : own.gate_distance_mm, own.fall_s ?? 0, own.flap_length_mm ?? 0, bench.simulator?.gates_mm[lane]);
      trial.show(lane, bench.trial?.[0] === lane ? Math.round(1000 * bench.trial[1]) : null, bench.trims[lane] ?? []);
      const most = seen?.capacity;
      const neededMm = seen?.least_gate_mm > own.gate_distance_mm && Math.ceil(seen.least_gate_mm);
      pace.show(Math.round(seen?.speed_mm_s), most && 100 * Math.floor(most.items_per_hour / 100), most && Math.ceil(most.least_gap_mm), neededMm);
    },
  };
}
