// Buttons, passing messages and list rows that every part of the page uses.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { t } from "./words.js";

const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} text @param {boolean} [isError] */
export function toast(text, isError = false) {
  const note = h("p", { class: isError ? "toast bad" : "toast", onclick: () => note.remove() }, text);
  // Behind an open dialog it could not be read, and one that is closing has gone by then.
  setTimeout(() => {
    const host = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
    if (toasts.parentNode !== host) host.append(toasts);
    // A screen reader tells only of changes to a region that was there already.
    setTimeout(() => toasts.append(note), 50);
  });
  setTimeout(() => note.remove(), 3000 + text.length * 60);
}

/** @param {unknown} error */
export const complain = (error) => toast(/** @type {Error} */ (error).message, true);

/**
 * A press is ignored while the last is under way, and a failure is shown.
 * @param {import("./dom.js").Child} label
 * @param {() => unknown} action
 * @param {string} [kind] `primary`, `danger` or `quiet`
 */
export function button(label, action, kind) {
  const press = async () => {
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    try {
      await action();
    } catch (error) {
      complain(error);
    }
    element.removeAttribute("aria-busy");
  };
  const element = h("button", { type: "button", class: kind, onclick: press }, label);
  return element;
}

/** @param {import("./icons.js").Icon} name @param {string} label @param {() => unknown} action */
export function iconButton(name, label, action) {
  const element = button(icon(name), action, "round");
  element.title = label;
  element.setAttribute("aria-label", label);
  return element;
}

/** @param {() => string} text */
export function copyButton(text) {
  const element = iconButton("copy", t("Copy"), () => {
    // `navigator.clipboard` exists only in a secure context, which a box on the LAN is not.
    const carrier = h("textarea", { class: "unseen", readonly: true }, text());
    element.after(carrier);
    carrier.select();
    const isCopied = document.execCommand("copy");
    carrier.remove();
    element.focus();
    toast(isCopied ? t("Copied.") : t("The browser did not allow copying."), !isCopied);
  });
  return element;
}

/** @param {import("./dom.js").Child[]} children */
export const actions = (...children) => h("div", { class: "actions" }, ...children);

/** @param {string} text @param {string} [kind] `good`, `warn` or `bad` */
export const badge = (text, kind = "") => h("span", { class: `badge ${kind}` }, text);

/** @param {string | null | undefined} text */
export const note = (text) => (text ? h("p", { class: "note" }, text) : null);

/** @param {import("./dom.js").Child[]} about @param {import("./dom.js").Child[]} buttons */
export const row = (about, ...buttons) =>
  h("li", {}, h("div", { class: "about" }, ...about), buttons.some(Boolean) && actions(...buttons));

/** @param {Node[]} items @param {string} whenEmpty */
export const rows = (items, whenEmpty) =>
  items.length ? h("ul", { class: "rows" }, ...items) : h("p", { class: "empty" }, whenEmpty);

/** @param {string} title @param {import("./dom.js").Child[]} children */
export const section = (title, ...children) => h("section", {}, h("h2", {}, title), ...children);

/** Searches once typing pauses. @param {string} label @param {() => Promise<unknown>} search */
export function searchBox(label, search) {
  let timer = 0;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => search().catch(complain), 250);
  };
  return h("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

/** Has the browser save `text` as a file. @param {string} name @param {string} text */
export function saveAs(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {[string, string, string?][]} figures each a name, a value and a remark */
export const tiles = (figures) =>
  h(
    "dl",
    { class: "tiles" },
    ...figures.map(([name, value, remark]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, h("b", {}, value), note(remark))),
    ),
  );
