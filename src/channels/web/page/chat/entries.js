// The things that a conversation is made of, as elements.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { Markdown } from "../markdown.js";
import { button, copyButton } from "../widgets.js";
import { sentence, t } from "../words.js";

/**
 * @typedef {object} Entry
 * @property {string} role
 * @property {string} text
 * @property {string} [id]
 * @property {boolean} [queued]
 * @property {import("../markdown.js").Tree[]} [blocks]
 * @property {boolean} [ok]
 * @property {string} [result]
 * @property {string} [output]
 * @property {string | null} [undo]
 */

/** Of live output, the page keeps about this many characters of the end. */
const OUTPUT_KEPT = 20_000;

/** @param {string} text @param {import("../dom.js").Child[]} below */
export const message = (text, ...below) =>
  h(
    "div",
    { class: "message" },
    h("span", { class: "unseen" }, t("You:")),
    h("p", { class: "bubble" }, text),
    ...below,
  );

/** @param {string} text @param {string} kind `info`, `error` or `result` */
export const remark = (text, kind) => h("p", { class: `remark ${kind}` }, kind === "error" ? sentence(text) : text);

export class Answer extends Markdown {
  whole = h("div", { class: "answer" }, h("span", { class: "unseen" }, "aibox:"), this.element);

  /** @param {string} source its Markdown */
  finish(source) {
    this.whole.append(copyButton(() => source));
    return this.whole;
  }
}

export class Reasoning {
  #text = h("p");
  element = h("details", { class: "reasoning" }, h("summary", {}, t("Reasoning")), this.#text);

  /** @param {string} text */
  add(text) {
    this.#text.append(text);
    return this;
  }
}

export class ToolCall {
  #mark = icon("wait");
  #result = h("span", { class: "note" }, t("Running…"));
  #output = h("pre", { tabindex: 0, hidden: true });

  /** @param {string} summary */
  constructor(summary) {
    const about = h(
      "span",
      { class: "about" },
      h("span", { class: summary.startsWith("$ ") && "mono" }, summary),
      this.#result,
    );
    this.element = h("details", { class: "tool bare", open: true }, h("summary", {}, this.#mark, about), this.#output);
  }

  /** @param {string | undefined} text */
  add(text) {
    if (!text) return this;
    const output = this.#output;
    const isAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 24;
    output.textContent = (output.textContent + text).slice(-OUTPUT_KEPT);
    output.hidden = false;
    this.element.classList.remove("bare");
    if (isAtEnd) output.scrollTop = output.scrollHeight;
    return this;
  }

  /** @param {boolean | undefined} ok @param {string} [result] */
  finish(ok, result = "") {
    this.#mark.replaceWith(icon(ok ? "check" : "close"));
    this.#result.textContent = sentence(result);
    this.element.classList.add(ok ? "good" : "bad");
    this.element.open = !ok;
    return this;
  }
}

/** @param {string} summary @param {string} outcome */
export const settledCard = (summary, outcome) => h("p", { class: "settled" }, h("strong", {}, outcome), " ", summary);

/** @param {string} summary @param {string | null | undefined} id @param {(id: string) => boolean} undo */
export function receipt(summary, id, undo) {
  return h(
    "div",
    { class: "receipt", "data-undo": id },
    h("span", {}, summary),
    id && button(t("Undo"), () => undo(id), "small"),
  );
}

/** @param {Entry} entry @param {(id: string) => boolean} undo */
export function past({ role, text, blocks, ok, result, output, undo: id }, undo) {
  switch (role) {
    case "user":
      return message(text);
    case "assistant":
      return new Answer().add(blocks ?? []).finish(text);
    case "reasoning":
      return new Reasoning().add(text).element;
    case "tool":
      return new ToolCall(text).add(output).finish(ok, result).element;
    case "card":
      return settledCard(text, result ?? "");
    case "undone":
      return remark(text, "result");
    case "receipt":
      return receipt(text, id, undo);
    default:
      return h("div", {}, remark(text, "error"), id && receipt(result ?? "", id, undo));
  }
}
