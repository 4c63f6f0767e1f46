// The conversation on the screen: its past, and the turn that is under way.

import { call } from "../api.js";
import { h } from "../dom.js";
import { button } from "../widgets.js";
import { t } from "../words.js";
import { openCard } from "./card.js";
import { Answer, message, past, Reasoning, receipt, remark, settledCard, ToolCall } from "./entries.js";
import { scroller } from "./scroller.js";

/** @typedef {{entries: import("./entries.js").Entry[], earlier: number}} Page */

export class Transcript {
  #log = h("div", { class: "log" });
  #queue = h("div", { class: "waiting" });
  /** A screen reader hears whole answers from this, instead of every piece from the log. */
  #voice = h("div", { class: "unseen", role: "status" });
  /** @type {Answer | undefined} */
  #answer;
  /** @type {Reasoning | undefined} */
  #reasoning;
  /** @type {Map<string, ToolCall>} */
  #calls = new Map();
  /** @type {Map<string, {element: HTMLElement, about: string}>} */
  #cards = new Map();
  /** @type {Map<string, {element: HTMLElement, text: string}>} */
  #queued = new Map();
  /** The turns that have been undone. @type {Set<string>} */
  #undone = new Set();
  /** A card that was open before a reconnect keeps what was typed into it. @type {[string, HTMLElement] | undefined} */
  #lastCard;
  #undo;

  /** @param {HTMLElement} unsent @param {(id: string) => boolean} undo */
  constructor(unsent, undo) {
    this.#undo = undo;
    const greeting = h(
      "div",
      { class: "greeting" },
      h("img", { src: "icon.svg", alt: "" }),
      h("p", {}, t("What can I do for you?")),
    );
    const working = h("div", { class: "working", "aria-hidden": "true" }, h("i"), h("i"), h("i"));
    this.scroller = scroller(
      h("div", { class: "column" }, greeting, this.#log, working, this.#queue, unsent, this.#voice),
    );
  }

  clear() {
    this.#log.replaceChildren();
    this.#queue.replaceChildren();
    this.#voice.textContent = "";
    this.#endReply();
    for (const map of [this.#calls, this.#cards, this.#queued]) map.clear();
  }

  /** @param {string} conversation @param {Page} page */
  showPast(conversation, page) {
    this.clear();
    this.#prepend(conversation, page);
    for (const { id, text, queued } of page.entries) if (queued) this.queue(id ?? "", text);
  }

  /** @param {string} conversation @param {Page} page */
  #prepend(conversation, { entries, earlier: before }) {
    const more = button(t("Show earlier messages"), async () => {
      const page = await call({ earlier: { conversation, before } });
      if (!more.isConnected) return;
      this.scroller.holding(() => {
        more.remove();
        this.#prepend(conversation, page);
      });
    });
    const shown = entries.filter((entry) => !entry.queued).map((entry) => past(entry, this.#undo));
    this.#log.prepend(...(before > 0 ? [more] : []), ...shown);
    for (const { role, undo } of entries) if (role === "undone" && undo) this.#undone.add(undo);
    this.#dropUndoButtons();
  }

  /** @param {string} id */
  undone(id) {
    this.#undone.add(id);
    this.#dropUndoButtons();
  }

  #dropUndoButtons() {
    for (const receipt of this.#log.querySelectorAll("[data-undo]")) {
      if (this.#undone.has(receipt.getAttribute("data-undo") ?? "")) receipt.querySelector("button")?.remove();
    }
  }

  /** @param {HTMLElement} element */
  append(element) {
    this.#log.append(element);
  }

  /** @param {string} id @param {string} text */
  queue(id, text) {
    const element = message(text, h("span", { class: "note" }, t("Queued")));
    this.#queued.set(id, { element, text });
    this.#queue.append(element);
  }

  /** @param {string} id */
  begin(id) {
    const queued = this.#queued.get(id);
    this.#queued.delete(id);
    queued?.element.remove();
    if (queued) this.#log.append(message(queued.text));
  }

  /** @param {string} text */
  think(text) {
    if (!this.#reasoning) {
      this.#reasoning = new Reasoning();
      this.#log.insertBefore(this.#reasoning.element, this.#answer?.whole ?? null);
    }
    this.#reasoning.add(text);
  }

  /** @param {import("../markdown.js").Tree[]} finished @param {import("../markdown.js").Tree[]} open */
  write(finished, open) {
    if (!this.#answer) {
      this.#answer = new Answer();
      this.#log.append(this.#answer.whole);
    }
    this.#answer.add(finished, open);
  }

  #endReply() {
    this.#answer = this.#reasoning = undefined;
  }

  /** @param {string} id @param {string} summary */
  startCall(id, summary) {
    const call = new ToolCall(summary);
    this.#endReply();
    this.#calls.set(id, call);
    this.#log.append(call.element);
  }

  /** @param {string} id @param {string} text */
  output(id, text) {
    this.#calls.get(id)?.add(text);
  }

  /** @param {string} id @param {boolean} ok @param {string} result */
  finishCall(id, ok, result) {
    this.#calls.get(id)?.finish(ok, result);
    this.#calls.delete(id);
  }

  /** @param {import("./card.js").Card} card @param {(frame: object) => void} send */
  showCard(card, send) {
    const element = this.#lastCard?.[0] === card.card ? this.#lastCard[1] : openCard(card, send);
    this.#lastCard = [card.card, element];
    this.#endReply();
    this.#cards.set(card.card, { element, about: card.choices ? card.details : card.summary });
    this.#log.append(element);
    this.#voice.textContent = t("Waiting for you: {summary}", { summary: card.summary });
  }

  /** @param {string} id @param {string} outcome */
  closeCard(id, outcome) {
    const words =
      { approved: t("Approved"), rejected: t("Rejected"), answered: t("Answered") }[outcome] ?? t("Withdrawn");
    const card = this.#cards.get(id);
    card?.element.replaceWith(settledCard(card.about, words));
    this.#cards.delete(id);
  }

  /** @param {string} text @param {string} kind */
  remark(text, kind) {
    if (!text) return;
    this.#log.append(remark(text, kind));
    this.#voice.textContent = text;
  }

  /** @param {{type: string, content: string, receipt: {summary: string, undo: string | null}}} ending */
  endTurn({ type, content, receipt: { summary, undo } }) {
    if (type === "error") this.remark(content, "error");
    else {
      this.#answer?.finish(content);
      this.#voice.textContent = content.slice(0, 1000);
    }
    this.#endReply();
    for (const id of this.#calls.keys()) this.finishCall(id, false, t("Not finished"));
    if (type === "complete" || undo) this.#log.append(receipt(summary, undo, this.#undo));
  }
}
