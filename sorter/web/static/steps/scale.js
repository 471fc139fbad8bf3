import { button, card, h, hint, notice, number, numberField, part, row } from "../dom.js";
import { t } from "../text.js";

const LEAST_PX = 20;

export function scaleStep({ edit }) {
  let ends = [];
  let size;
  const marks = part((points) => {
    const at = points.map((point) => point.map((share) => `${100 * share}%`));
    return h("svg",
      at[1] && h("line", { x1: at[0][0], y1: at[0][1], x2: at[1][0], y2: at[1][1], stroke: "#0a6cff", "stroke-width": 3 }),
      at.map(([cx, cy]) => h("circle", { cx, cy, r: 7, fill: "#0a6cff55", stroke: "#0a6cff", "stroke-width": 2 })),
    );
  });
  const mark = (event) => {
    const box = layer.getBoundingClientRect();
    ends = [...(ends.length === 1 ? ends : []), [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]];
    setTimeout(() => marks.show(ends), 60);
  };
  const layer = h(".over.marking", { onclick: mark }, marks);
  const length = numberField(t("Distance between them, mm"), { least: 5, most: 10000 });
  const apply = () => {
    const pixels = ends.length === 2 ? Math.hypot(...size.map((side, axis) => side * (ends[1][axis] - ends[0][axis]))) : 0;
    if (pixels < LEAST_PX) throw Error(t("Tap two points on the picture, far apart."));
    const mm_per_pixel = Number((length.read() / pixels).toPrecision(4));
    return edit(() => ({ camera: { mm_per_pixel } }));
  };
  const result = part((scale, wide, simulatedMm) => [
    wide && h("p", t("At {0} mm a pixel, the picture is {1} mm wide.", number(scale, 4), number(scale * wide))),
    simulatedMm && notice("", t("On the simulator, the picture is {0} mm from edge to edge.", simulatedMm)),
  ]);
  return {
    layer,
    node: card(t("Mark a known length"), hint(t("Lay a ruler on the belt, and tap two of its marks on the picture. The further apart, the better.")), row(length, button(t("Set the scale"), apply, "main")), result),
    update(bench) {
      size = bench.size;
      result.show(bench.settings.camera.mm_per_pixel, size?.[0], bench.simulator?.width_mm);
    },
  };
}
