// The page while sorting.
import { download, get, post, upload } from "./api.js";
import { acting, button, card, choice, fileButton, h, hint, notice, number, part, percent, row, table, toast } from "./dom.js";
import { itemTile } from "./items.js";
import { flapTest, lotsTab } from "./lots.js";
import { liveStage } from "./stage.js";
import { t } from "./text.js";

const STEPS = [0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999];
const HOLD_LIST_MS = 3000;

export function operatorView() {
  const tabs = [[t("Sorting"), sortingTab], [t("Lots"), lotsTab], [t("Settings"), settingsTab]];
  const body = h("");
  const prompt = part((isDue, hasFailed, state) =>
    hasFailed
      ? notice("", flapTest(state))
      : isDue && notice("", h("b", t("A new lot: test the flaps.")), flapTest(state)),
  );
  let tab;
  const nav = part((current) => h("nav", tabs.map(([name], index) => button(name, () => open(index), "", { "aria-current": index === current }))));
  const open = (index) => {
    tab = tabs[index][1]();
    body.replaceChildren(tab.node);
    setTimeout(() => nav.show(index), 60);
  };
  open(0);
  return {
    node: h("", nav, prompt, body),
    async update(status) {
      prompt.show(status.flap_test_due, status.flap_has_failed, status.state);
      await tab.update(status);
    },
  };
}

function sortingTab() {
  const order = (name) => () => post("order", { order: name });
  const controls = part((state) => [
    row(
      state === "cleaning"
        ? button(t("Cleaning is done: start"), order("resume"), "main.grow")
        : [
            state !== "sorting" && button(t("Start"), order("resume"), "main.grow"),
            state !== "paused" && state !== "waiting" && button(t("Pause"), order("pause"), "grow"),
            button(t("Clean"), order("clean"), "grow"),
          ],
    ),
    state === "cleaning" && hint(t("Nothing is counted. Open the hard stop before reaching in. Afterwards the belts are learnt anew.")),
  ]);
  const lanes = part((all) =>
    table(
      [t("Lane"), t("Items"), t("An hour"), t("Rejected"), t("Last 10 min")],
      all.map((lane) => [lane.name, number(lane.items), lane.on ? number(lane.per_hour) : t("off"), percent(lane.rejected / (lane.items || 1)), trend(lane.trend)]),
    ),
  );
  const rejected = part((items, labels) => (items.length ? h(".tiles", items.map((item) => itemTile(item, labels))) : hint(t("Nothing yet."))));
  let listedMs = 0;
  return {
    node: h(
      ".columns",
      h(".stays", liveStage(), controls),
      h(
        "",
        card(t("Lanes"), lanes, hint(t("Green is all items, red those rejected. Bins are as commanded."))),
        card(t("Latest rejected"), rejected),
      ),
    ),
    update(status) {
      controls.show(status.state);
      lanes.show(status.lanes);
      // The list holds still long enough to be read, and for as long as a mouse is over it.
      if (Date.now() > listedMs + HOLD_LIST_MS && !(matchMedia("(hover: hover)").matches && rejected.matches(":hover") && listedMs)) {
        listedMs = status.rejected.length ? Date.now() : 0;
        rejected.show(status.rejected, status.labels);
      }
    },
  };
}

function trend(steps) {
  const most = Math.max(1, ...steps.map(([items]) => items));
  const line = (column, stroke) =>
    h("polyline", {
      points: steps.map((step, index) => `${index},${1 - step[column] / most}`).join(" "),
      fill: "none", stroke, "stroke-width": 1.5, "vector-effect": "non-scaling-stroke",
    });
  const viewBox = `0 -0.05 ${Math.max(steps.length - 1, 1)} 1.1`;
  return h("svg.trend", { viewBox, preserveAspectRatio: "none" }, line(0, "#1f7446"), line(1, "#b5372c"));
}

function settingsTab() {
  const threshold = part(thresholdEditor);
  const products = part((names, current) => {
    const field = choice(t("Product"), [[null, t("(the main one)")], ...names], current);
    const use = async () => {
      await post("products", { name: field.read() });
      toast(t("The product is in use."));
    };
    return [row(field, button(t("Use it"), use)), hint(t("Products are listed in the config. One that fails its checks leaves this one running."))];
  });
  const lanes = part((all) => row(all.map(([name, on]) => button(name, () => post("lane", { name, on: !on }), "", { "aria-pressed": on }))));
  const calibrate = () => confirm(t("Stop sorting and calibrate?")) && post("mode", { mode: "calibrating" });
  const upkeep = part((canCalibrate) => row(canCalibrate && button(t("Calibrate"), calibrate), backupButtons(canCalibrate)));
  let names;
  return {
    node: h(
      ".columns",
      card(t("Confidence needed to accept"), threshold),
      h("", card(t("Product"), products), card(t("Lanes in use"), lanes), card(t("Machine"), upkeep)),
    ),
    async update(status) {
      threshold.show(status.accept_from, status.discard_below, status.product);
      lanes.show(status.lanes.map((lane) => [lane.name, lane.on]));
      upkeep.show(status.can_calibrate);
      names ??= await get("products").catch(() => []);
      products.show(names, status.product);
    },
  };
}

function thresholdEditor(current, lowest) {
  const steps = [...new Set([...STEPS.filter((step) => step >= lowest), current])].sort((a, b) => a - b);
  const figure = h(".figure", percent(current, 2));
  const apply = async (accept_from) => {
    await post("threshold", { accept_from });
    toast(t("Applied and saved."));
  };
  const preview = part((wanted, result) =>
    wanted === current
      ? hint(t("Move the slider to see what would have happened to recent items. Nothing changes until you apply it."))
      : [
          h("p", t("Of the last {0} items, {1} would be sure enough to accept, against {2} now.", result.items, result.accepted_then, result.accepted_now)),
          result.changed.length > 0 && [h("h3", wanted < current ? t("These would be accepted") : t("These would be rejected")), h(".tiles", result.changed.map((item) => itemTile(item, [], item.label)))],
          row(button(t("Apply {0}", percent(wanted, 2)), () => apply(wanted), "main")),
        ],
  );
  preview.show(current);
  const oninput = acting(async (slider) => {
    const wanted = steps[slider.value];
    figure.textContent = percent(wanted, 2);
    const result = await get("threshold", { accept_from: wanted });
    if (wanted === steps[slider.value]) preview.show(wanted, result);
  });
  return [figure, h("input", { type: "range", min: 0, max: steps.length - 1, value: steps.indexOf(current), "aria-label": t("Confidence needed to accept"), oninput }), preview];
}

export function backupButtons(canRestore) {
  const restore = async ([file]) => {
    if (!confirm(t("Replace the config and models with this backup? The present config is kept as a copy."))) return;
    await upload("restore", file, 256);
    toast(t("Restored."));
  };
  return [
    button(t("Download a backup"), () => download("backup", "sorter-backup.zip")),
    canRestore && fileButton(t("Restore a backup"), { accept: ".zip" }, restore),
  ];
}
