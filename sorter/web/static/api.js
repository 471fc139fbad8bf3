import { t } from "./text.js";

export const address = (path, query = {}) => `/api/${path}?${new URLSearchParams(query)}`;

async function answered(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw Error(t("The machine does not answer."));
  });
  if (!response.ok) throw Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response;
}

const ask = async (url, options) => (await answered(url, options)).json();

// Not a plain link, which could not say why it was refused.
export async function download(path, name) {
  const href = URL.createObjectURL(await (await answered(address(path))).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

export const get = (path, query) => ask(address(path, query), { signal: AbortSignal.timeout(60000) });

export const post = (path, body = {}) =>
  ask(address(path), { method: "POST", headers: { "X-Sorter": "1", "Content-Type": "application/json" }, body: JSON.stringify(body) });

export async function upload(path, file, limitMib) {
  // The server would hang up before the browser had read why.
  if (file.size > limitMib * 2 ** 20) throw Error(t("That file is larger than the limit of {0} MiB.", limitMib));
  return ask(address(path, { name: file.name }), { method: "POST", headers: { "X-Sorter": "1" }, body: file });
}
