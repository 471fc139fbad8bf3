import { post } from "../api.js";
import { button, card, choice, h, hint, notice, numberField, part, row, textField, toast } from "../dom.js";
import { t } from "../text.js";

const ARROWS = { right: "→", left: "←", up: "↑", down: "↓" };
const DIRECTIONS = [["right", t("right")], ["left", t("left")], ["up", t("up")], ["down", t("down")]];
const LEAST_SIDE_PX = 16;
const CAUSES = {
  dark_belt: t("The belt is very dark, so dark items vanish on it. Use a lighter belt; blue suits most crops."),
  bright_belt: t("The belt is almost white, so pale items vanish on it. Lower the exposure."),
  unclear: t("Many touched each other or a side of the region. Feed them apart, or widen the region."),
  small: t("They are near the size below which things count as dust. Lower the smallest item."),
  none_rode: t("Nothing rode through a region. Check each region and its direction."),
  like_belt: t("They may be too like the belt in colour and shade. Try a belt that contrasts with this kind."),
  too_many: t("Marks, reflections or broken pieces were counted too. Clean the belt, or raise the smallest item."),
};

export function lanesStep({ edit, editLane }) {
  const finder = part((share, found) =>
    share != null
      ? [h("p", t("Watching where items move…")), h("progress", { value: share })]
      : [
          row(button(t("Find the lanes"), () => post("bench/propose"), found ? "" : "main"), button(t("Add a lane"), () => post("bench/lanes"))),
          found === 0 && notice("", t("Nothing rode across the picture. Run the belts with items on each, and try again.")),
        ],
  );
  const list = part((lanes) =>
    lanes.map(([name, direction, smallest, widthMm], index) => {
      const set = (key) => (value) => editLane(index, (lane) => (lane[key] = value));
      return h(".part", row(
        textField(t("Name"), name, set("name")),
        choice(t("Items move"), DIRECTIONS.map(([value, text]) => [value, `${ARROWS[value]} ${text}`]), direction, set("direction")),
        numberField(t("Smallest, mm"), { least: 0.5, most: widthMm }, smallest, set("smallest_item_mm")),
        button(t("Remove"), () => edit(({ lanes }) => ({ lanes: lanes.filter((_, own) => own !== index) })), "danger"),
      ));
    }),
  );
  const [passed, counter] = [numberField(t("Items passed"), { least: 1, most: 1000, whole: true }, 10), part((count) => h("p.figure", t("{0} counted", count)))];
  let isCounting = false;
  let result = null;
  const start = async () => {
    await post("bench/count");
    [isCounting, result] = [true, null];
  };
  const end = async () => {
    result = await post("bench/count", { passed: passed.read() });
    isCounting = false;
  };
  const check = part((counting, found) => [
    counting ? [counter, row(passed, button(t("They have all passed"), end, "main"))] : row(button(t("Start counting"), start)),
    found && notice(
      found.causes.length ? "" : "good",
      h("b", found.counted < found.passed ? t("{0} of {1} were missed.", found.passed - found.counted, found.passed) : t("{0} passed, {1} counted.", found.passed, found.counted)),
      found.causes.map((cause) => h("p", CAUSES[cause])),
    ),
  ]);
  return {
    movesRegions: true,
    node: h(
      "",
      card(t("Mark each belt"), hint(t("With items riding every belt, let the machine find them. Then drag a region to move it, or its corner to resize it. Keep items clear of its sides.")), finder, list),
      card(t("Check that nothing is missed"), hint(t("Pass ten items of one kind, then do the same for each other kind.")), check),
    ),
    update(bench) {
      finder.show(bench.proposing, bench.proposed ?? (bench.settings.lanes.length || null));
      const widthMm = ({ width, height }) => Math.ceil(Math.min(width, height) * bench.settings.camera.mm_per_pixel);
      list.show(bench.settings.lanes.map((lane) => [lane.name, lane.direction, lane.smallest_item_mm ?? 5, widthMm(lane.roi)]));
      counter.show(bench.counted);
      check.show(isCounting, result);
    },
  };
}

export const regionLayer = () => part((lanes, size, movable) => size && lanes.map((lane, index) => region(lane, index, size, movable)));

function region(lane, index, [wide, high], movable) {
  const node = h(`.region.${movable ? "movable" : ""}`, h("span", `${lane.name} ${ARROWS[lane.direction]}`), movable && h(".handle"));
  const clamp = (value, least, most) => Math.round(Math.max(least, Math.min(value, most)));
  const place = ({ x, y, width, height }) =>
    Object.assign(node.style, { left: `${(100 * x) / wide}%`, top: `${(100 * y) / high}%`, width: `${(100 * width) / wide}%`, height: `${(100 * height) / high}%` });
  let roi = lane.roi;
  place(roi);
  node.onpointerdown = (down) => {
    if (!movable) return;
    const from = roi;
    const zoom = wide / node.offsetParent.clientWidth;
    const resizes = down.target.matches(".handle");
    node.setPointerCapture(down.pointerId);
    node.onpointermove = (move) => {
      const [across, along] = [(move.clientX - down.clientX) * zoom, (move.clientY - down.clientY) * zoom];
      const x = clamp(from.x + (resizes ? 0 : across), 0, wide - (resizes ? LEAST_SIDE_PX : from.width));
      const y = clamp(from.y + (resizes ? 0 : along), 0, high - (resizes ? LEAST_SIDE_PX : from.height));
      const width = clamp(from.width + (resizes ? across : 0), LEAST_SIDE_PX, wide - x);
      place((roi = { x, y, width, height: clamp(from.height + (resizes ? along : 0), LEAST_SIDE_PX, high - y) }));
    };
    node.onlostpointercapture = async () => {
      node.onpointermove = null;
      await post("bench/region", { lane: index, roi }).catch((error) => {
        toast(error.message, true);
        place((roi = from));
      });
    };
  };
  return node;
}
