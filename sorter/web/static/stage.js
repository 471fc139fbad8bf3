// The live picture. Each is asked for when the last has come, so a slow phone never builds a queue.
import { address } from "./api.js";
import { h } from "./dom.js";
import { t } from "./text.js";

const EVERY_MS = 100;

export function liveStage(...layers) {
  const picture = h("img", { alt: t("Live picture"), draggable: "false" });
  const node = h(".stage", picture, layers);
  const next = () => {
    if (!node.isConnected) return;
    if (document.hidden || !node.offsetParent) setTimeout(next, 3 * EVERY_MS);
    else picture.src = address("picture", { at: Date.now() });
  };
  picture.onload = () => {
    node.style.setProperty("--aspect", picture.naturalWidth / picture.naturalHeight);
    setTimeout(next, EVERY_MS);
  };
  picture.onerror = () => setTimeout(next, 10 * EVERY_MS);
  setTimeout(next);
  return node;
}
