// Shows the view for the machine's mode, and keeps it up to date.
import { get, post } from "./api.js";
import { button, h, notice, part, row, toast } from "./dom.js";
import { graderView } from "./grader.js";
import { operatorView } from "./operator.js";
import { language, switchLanguage, t } from "./text.js";
import { walkView } from "./walk.js";

const POLL_MS = 700;
const VIEWS = { sorting: operatorView, calibrating: walkView, grading: graderView };
const STATES = {
  sorting: [t("Sorting"), "good"],
  paused: [t("Paused")],
  waiting: [t("Waiting for start")],
  cleaning: [t("Cleaning")],
  stopped: [t("Stopped"), "bad"],
  calibrating: [t("Calibrating")],
  starting: [t("Starting")],
  grading: [t("Grading"), "good"],
  offline: [t("No connection"), "bad"],
};

const header = part((state, lot, product) => [
  h("strong", "sorter"),
  h(`span.badge.${STATES[state][1] ?? ""}`, { role: "status" }, STATES[state][0]),
  h("span.lot", [lot && t("Lot {0}", lot), product].filter(Boolean).join(" · ")),
  button(language === "es" ? "English" : "Español", switchLanguage, "small"),
]);

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
const alerts = part((offline, problem, faults) => [
  offline && notice("bad", h("b", t("What is shown may be out of date.")), h("p", offline)),
  problem && notice("bad", h("b", t("The machine cannot sort.")), h("p", problem), row(button(t("Try again"), () => post("mode", { mode: "sorting" })))),
  faults.map((fault) =>
    notice(
      fault.stops ? "bad" : "",
      h("b", fault.lane && `${fault.lane}: `, sentence(t(fault.cause))),
      h("p", t(fault.remedy), " ", h("small", fault.detail)),
    ),
  ),
]);

const stage = h("");
document.querySelector("header").append(header);
document.querySelector("main").append(alerts, stage);

let mode, view, wake, isStale;
addEventListener("refresh", () => {
  isStale = true;
  wake?.();
});

async function refresh() {
  const status = await get("status");
  if (location.hash === "#calibrate" && status.mode !== "changing") {
    history.replaceState(null, "", "/");
    // Another site could send a browser to this address, so a person must agree.
    if (status.mode === "sorting" && confirm(t("Stop sorting and calibrate?"))) {
      await post("mode", { mode: "calibrating" }).catch((error) => toast(error.message, true));
    }
  }
  header.show(status.state, status.lot, status.product);
  alerts.show(null, status.problem, status.faults ?? []);
  if (status.mode !== mode && (status.mode !== "changing" || !status.problem)) {
    mode = status.mode;
    view = VIEWS[mode]?.();
    stage.replaceChildren(view?.node ?? h("p", t("One moment…")));
  }
  // The mode may change between two requests; the next round mends that.
  if (status.mode === mode) await view?.update(status)?.catch(console.warn);
}

for (;;) {
  isStale = false;
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    header.show("offline");
    alerts.show(error.message, null, []);
  }
  if (!isStale) await new Promise((resolve) => setTimeout((wake = resolve), POLL_MS));
}
