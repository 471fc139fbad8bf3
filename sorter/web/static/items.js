// Pictures of single items, each with why it was rejected, and a tap to teach it.
import { address, post } from "./api.js";
import { button, h, percent, toast } from "./dom.js";
import { t } from "./text.js";

const REASONS = {
  unsure: t("Unsure"),
  unknown: t("Unlike anything taught"),
  crowded: t("Too close to another"),
  late: t("Too late for the flap"),
  fault: t("During a fault"),
  paused: t("While paused"),
  unfinished: t("Still under way"),
};

export function itemTile(item, labels, heading = REASONS[item.outcome] ?? item.label) {
  const teach = async (label) => {
    await post(`items/${item.number}`, { label });
    toast(t("Added to the teaching set as {0}.", label));
  };
  const isGuess = item.label && item.outcome !== "unknown";
  return h(
    ".tile",
    item.has_picture ? h("img", { src: address(`items/${item.number}`), alt: "" }) : h(".blank"),
    h("b", heading),
    h("small", [item.lane, isGuess && heading !== item.label && item.label, isGuess && percent(Math.floor(1000 * item.confidence) / 1000, 1)].filter(Boolean).join(" · ")),
    item.has_picture && labels.map((label) => button(t("It is {0}", label), () => teach(label), "small")),
  );
}
