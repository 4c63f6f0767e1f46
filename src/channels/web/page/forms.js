// Fields, forms and dialogs. Editing happens in a dialog, so that a view can refresh behind it.

import { h } from "./dom.js";
import { actions, button, iconButton } from "./widgets.js";
import { t } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {Record<string, string>} Values */

/**
 * `options` (values and their labels) makes a choice and `rows` a larger box. The rest are attributes.
 * @param {string} label
 * @param {string} name
 * @param {{value?: string | number | null, hint?: string, options?: [string, string][], [attribute: string]: unknown}} [more]
 */
export function field(label, name, { value, hint, options, ...attributes } = {}) {
  const choices = options?.map(([value, label]) => h("option", { value }, label)) ?? [];
  const control = h(options ? "select" : attributes.rows ? "textarea" : "input", { name, ...attributes }, ...choices);
  if (value != null) control.value = String(value);
  return h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));
}

/** For names and addresses, which a phone would otherwise correct. */
export const LITERAL = { autocapitalize: "off", autocomplete: "off", spellcheck: "false" };

/** @param {HTMLFormElement} form */
export const valuesOf = (form) => /** @type {Values} */ (Object.fromEntries(new FormData(form)));

/**
 * What `submit` throws is shown in the form, which keeps what was typed.
 * @param {Child[]} fields
 * @param {Child[]} buttons
 * @param {(values: Values) => unknown} submit
 */
export function form(fields, buttons, submit) {
  const problem = h("p", { class: "problem", role: "alert" });
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    problem.textContent = "";
    try {
      await submit(valuesOf(element));
    } catch (error) {
      problem.textContent = /** @type {Error} */ (error).message;
    }
    element.removeAttribute("aria-busy");
  };
  const element = h("form", { onsubmit }, ...fields, problem, actions(...buttons));
  return element;
}

/** @param {string} label @param {string} [kind] */
export const submitButton = (label, kind = "primary") => h("button", { type: "submit", class: kind }, label);

/** @param {string} title @param {Child[]} children */
export function dialog(title, ...children) {
  const close = iconButton("close", t("Close"), () => element.close());
  const element = h(
    "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    h("h2", {}, title),
    ...children,
    close,
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** @param {string} title @param {Child[]} fields @param {(values: Values) => unknown} submit @param {Node} [go] */
export function ask(title, fields, submit, go = submitButton(t("Save"))) {
  const cancel = button(t("Cancel"), () => element.close());
  const element = dialog(
    title,
    form(fields, [cancel, go], async (values) => {
      await submit(values);
      element.close();
    }),
  );
}

/** @param {string} action @param {string} consequence @param {() => unknown} act */
export const confirm = (action, consequence, act) =>
  ask(action, [h("p", {}, consequence)], act, submitButton(action, "danger"));

/** @param {string} text */
export const splitAtCommas = (text) =>
  text
    .split(/[,，]/)
    .map((part) => part.trim())
    .filter(Boolean);
