// English is the key; es.json has the Spanish.
export const language = localStorage.language ?? (navigator.language.startsWith("es") ? "es" : "en");
const words = new Map(language === "es" ? Object.entries(await (await fetch("es.json")).json()) : []);
document.documentElement.lang = language;

export const t = (text, ...values) => (words.get(text) ?? text).replace(/\{(\d)\}/g, (_, index) => values[index]);

export function switchLanguage() {
  localStorage.language = language === "es" ? "en" : "es";
  location.reload();
}
