// Building the page. Strings only ever become text nodes, so a name can never become markup.
import { t, language } from "./text.js";

const SVG_TAGS = ["svg", "polyline", "line", "circle"];

export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null && (value !== false || name.startsWith("aria-"))) node.setAttribute(name, value);
  }
  node.append(...shown(rest));
  return node;
}

const shown = (children) => [children].flat(Infinity).filter((child) => child || child === 0);

// A part that is drawn again when its data changes, but never from under a finger or a cursor.
export function part(draw) {
  const node = h("");
  let drawn;
  node.show = (...data) => {
    const key = JSON.stringify(data);
    const isTyping = node.contains(document.activeElement) && document.activeElement.matches("input:not([type=range])");
    if (key === drawn || isTyping || (pressed && node.contains(pressed))) return;
    drawn = key;
    node.replaceChildren(...shown(draw(...data)));
  };
  return node;
}

let pressed = null;
addEventListener("pointerdown", (event) => (pressed = event.target), true);
for (const ending of ["pointerup", "pointercancel"]) addEventListener(ending, () => setTimeout(() => (pressed = null), 50), true);

let toastTimer;
export function toast(message, isBad = false) {
  const node = document.querySelector("#toast");
  Object.assign(node, { textContent: message, className: isBad ? "bad" : "", hidden: false });
  node.onclick = () => (node.hidden = true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(node.onclick, isBad ? 12000 : 2500);
}

// Runs a person's action, says why if it is refused, and then has the page catch up.
export const acting = (action) => async (event) => {
  const control = event.currentTarget;
  const isButton = control.matches("button");
  if (isButton) control.disabled = true;
  try {
    await action(control);
  } catch (error) {
    toast(`${t("Not done:")} ${error.message}`, true);
    if ("defaultValue" in control && control.type !== "file") control.value = control.defaultValue;
  } finally {
    if (isButton) control.disabled = false;
    dispatchEvent(new Event("refresh"));
  }
};

export const button = (text, action, kind = "", attributes = {}) =>
  h(`button.${kind}`, { type: "button", onclick: acting(action), ...attributes }, text);

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);
export const row = (...content) => h(".row", content);
export const hint = (...text) => h("p.hint", text);
export const notice = (kind, ...content) => h(`.notice.${kind}`, content);
export const table = (headings, rows) =>
  h("table", h("tr", headings.map((text) => h("th", text))), rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))));

export function textField(label, value = "", change = null, attributes = {}) {
  const onchange = change && acting((input) => change(input.value));
  // It must not return false, which would swallow the key.
  const onkeydown = (event) => {
    if (event.key === "Enter") event.target.blur();
  };
  const field = h("label", label, h("input", { value, onchange, onkeydown, maxlength: 100, ...attributes }));
  field.read = () => field.control.value;
  return field;
}

// A text box, since a number box would silently drop the decimal comma that Spanish uses.
export function numberField(label, { least, most, whole }, value = "", change = null) {
  const parsed = (text) => {
    if (!/^\s*-?\d+([.,]\d+)?\s*$/.test(text)) throw Error(t("{0}: type a number.", label));
    if (/^\s*[1-9]\d{0,2}[.,]\d{3}\s*$/.test(text)) throw Error(t("{0}: that could be thousands or decimals. Leave out the separator.", label));
    const typed = Number(text.replace(",", "."));
    if (whole && !Number.isInteger(typed)) throw Error(t("{0}: type a whole number.", label));
    if (typed < least || typed > most) throw Error(t("{0}: type a number from {1} to {2}.", label, least, most));
    return typed;
  };
  const field = textField(label, value, change && ((text) => change(parsed(text))), { inputmode: "decimal" });
  field.read = () => parsed(field.control.value);
  return field;
}

export function choice(label, options, chosen, change = null) {
  const entries = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const select = h("select", { "aria-label": label }, entries.map(([value, text]) => h("option", { selected: value === chosen }, text)));
  const field = h("label", label, select);
  field.read = () => entries[select.selectedIndex]?.[0];
  if (change) select.onchange = acting(() => change(field.read()));
  return field;
}

export function fileButton(text, attributes, take, kind = "") {
  const onchange = acting(async (input) => {
    const files = [...input.files];
    input.value = "";
    toast(t("One moment…"));
    await take(files);
  });
  const input = h("input", { type: "file", hidden: true, "aria-label": text, onchange, ...attributes });
  return [input, h(`button.${kind}`, { type: "button", onclick: () => input.click() }, text)];
}

export const number = (value, digits = 0) => value.toLocaleString(language === "es" ? "es-PE" : "en", { maximumFractionDigits: digits });
export const percent = (share, digits = 0) => `${number(100 * share, digits)}%`;
