// Lots: starting one, testing the flaps, reports, and the bin audit.
import { address, get, post } from "./api.js";
import { button, card, choice, h, hint, number, numberField, part, percent, row, table, textField, toast } from "./dom.js";
import { t } from "./text.js";

const COUNT = { least: 0, most: 1000000, whole: true };
const FIGURES = {
  "accept purity": [t("Accept purity"), t("good items accepted ÷ all accepted")],
  "defect removal": [t("Defect removal"), t("defects rejected ÷ all defects")],
  "yield loss": [t("Yield loss"), t("good items rejected ÷ all good items")],
};

export function flapTest(state) {
  const answer = (passed) => async () => {
    await post("flap-test", { passed });
    toast(passed ? t("Noted.") : t("Noted, and paused. Mend the flap before sorting."), !passed);
  };
  return [
    h("p", t("The machine cannot see a stripped gear. With the belts empty, swing the flaps and watch each one.")),
    row(
      state === "sorting" || state === "waiting" ? button(t("Pause first"), () => post("order", { order: "pause" })) : button(t("Swing the flaps"), () => post("flap-test/swing")),
      button(t("All moved"), answer(true)),
      button(t("One did not"), answer(false), "danger"),
    ),
  ];
}

export function lotsTab() {
  const name = textField(t("Name of the next lot"));
  let chosen, listedFor;
  const start = async () => {
    await post("lots", { name: name.read() });
    name.control.value = "";
    toast(t("The lot has started."));
  };
  const reports = part((lots, lot) => [
    row(choice(t("Lot"), lots, lot, (other) => (chosen = other))),
    row(
      h("a.button", { href: address("report", { lot }), target: "_blank" }, t("Report to print")),
      ["csv", "json"].map((kind) => h("a.button", { href: address("report", { lot, kind }) }, kind.toUpperCase())),
    ),
  ]);
  const form = part(auditForm);
  const saved = new Map(); // each bin's line is its own part, so that saving one does not clear another
  function auditForm(lot, bins) {
    saved.clear();
    if (!bins.length) return hint(t("Nothing yet."));
    return bins.map((bin) => {
      const [sampled, defective] = [numberField(t("Items counted"), { ...COUNT, least: 1 }), numberField(t("Defects among them"), COUNT)];
      const save = () => post("audit", { lot, bin, sampled: sampled.read(), defective: defective.read() });
      saved.set(bin, part((sample) => sample && hint(t("{0} of {1} saved", number(sample[1]), number(sample[0])))));
      return h(".part", h("h3", t("Bin {0}", bin)), row(sampled, defective, button(t("Save"), save)), saved.get(bin));
    });
  }
  const figures = part((found) =>
    Object.keys(found).length > 0 && [
      table(
        ["", t("Estimate"), t("95% interval")],
        Object.entries(found).map(([key, [value, low, high]]) => [
          [h("b", FIGURES[key][0]), h("br"), h("small", FIGURES[key][1])], percent(value, 1), `${percent(low, 1)} – ${percent(high, 1)}`,
        ]),
      ),
      hint(t("Each bin's sample is scaled up by the number of items sent there.")),
    ],
  );
  const node = part((keepsRecords) =>
    keepsRecords
      ? h(
          ".columns",
          h("", card(t("Start a lot"), row(name, button(t("Start the lot"), start, "main"))), card(t("Reports"), reports)),
          card(t("Bin audit"), hint(t("Take a handful from each bin, and count the defects by hand. Only this says how well a lot was sorted.")), form, figures),
        )
      : card("", hint(t("This run keeps no records."))),
  );
  let lots = [];
  return {
    node,
    async update(status) {
      node.show(Boolean(status.lot));
      if (!status.lot) return;
      if (listedFor !== status.lot) [lots, chosen, listedFor] = [await get("lots"), status.lot, status.lot];
      reports.show(lots, chosen);
      const audit = await get("audit", { lot: chosen });
      form.show(chosen, Object.keys(audit.counts));
      for (const [bin, line] of saved) line.show(audit.samples[bin]);
      figures.show(Object.fromEntries(Object.entries(audit.figures).map(([key, shares]) => [key, shares.map((share) => +share.toFixed(3))])));
    },
  };
}
