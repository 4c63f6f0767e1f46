// The page's own words, numbers and times, in the reader's language. The box's words arrive translated.

export const language = localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");
const locale = navigator.language.startsWith(language) ? navigator.language : language;

/** @type {Record<string, string>} */
let catalogue = {};

export async function loadWords() {
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  if (language === "zh") catalogue = await (await fetch("zh.json")).json();
}

/**
 * The code is the English pattern, and needs a line in `zh.json`.
 * @param {string} code
 * @param {Record<string, string | number>} [parameters]
 */
export function t(code, parameters = {}) {
  return (catalogue[code] ?? code).replace(/\{(\w+)\}/g, (_, name) => String(parameters[name]));
}

/** @param {number} value @param {Intl.NumberFormatOptions} [options] */
export const number = (value, options) => value.toLocaleString(locale, options);

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 4);
  return `${number(size / 1024 ** power, { maximumFractionDigits: 1 })} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {string | number} when @param {Intl.DateTimeFormatOptions} [options] */
export const time = (when, options) =>
  new Date(when).toLocaleString(locale, options ?? { dateStyle: "medium", timeStyle: "short" });

/** The box's refusals are clauses, since they are often part of something longer. @param {string} text */
export const sentence = (text) =>
  text.replace(/^(?!aibox)[a-z]+(?= |$|[,;:]|\.$)/, (word) => word[0].toUpperCase() + word.slice(1));
