import { post } from "../api.js";
import { button, card, h, hint, notice, number, part, row, table, toast } from "../dom.js";
import { backupButtons } from "../operator.js";
import { t } from "../text.js";

export function saveStep() {
  const save = (sort) => async () => {
    await post("bench/save", { sort });
    if (sort) sessionStorage.removeItem("step");
    toast(t("Saved."));
  };
  const summary = part(({ camera, lanes, model, routes = {} }, unmeasured) => [
    unmeasured.scale && notice("bad", t("The scale is still a guess: see step 3.")),
    unmeasured.lanes.length > 0 && notice("bad", t("The distance to the flap is still a guess for {0}: see step 5.", unmeasured.lanes.join(", "))),
    table(
      [t("Lane"), t("Pin"), t("To the flap"), t("Bins")],
      lanes.map(({ name, servo, gate_distance_mm }) => [name, servo.pin, `${number(gate_distance_mm)} mm`, Object.entries(servo.bins).map(([bin, angle]) => h("", `${bin} ${angle}°`))]),
    ),
    h("p", t("{0} mm a pixel.", number(camera.mm_per_pixel ?? 0, 4))),
    model ? h("p", `${t("Model")}: ${model.split("/").pop()}`) : notice("", t("No model has been chosen, so it cannot sort yet.")),
    Object.entries(routes).map(([label, bin]) => h("p", `${label} → ${bin}`)),
    hint(t("Everything else goes to reject.")),
  ]);
  return {
    node: h(
      "",
      card(t("Check and save"), summary, row(button(t("Save and start sorting"), save(true), "main.grow"), button(t("Save only"), save(false))), hint(t("Comments in the config stay, and the old one is kept as a copy."))),
      card(t("Machine"), row(button(t("Sort without saving"), () => confirm(t("Discard what has not been saved?")) && post("mode", { mode: "sorting" })), backupButtons(true))),
    ),
    update: (bench) => summary.show(bench.settings, bench.unmeasured),
  };
}
