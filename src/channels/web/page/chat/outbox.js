// Messages that the box has not acknowledged. They outlast a reload, and are sent again until it has.

import { h, redraw } from "../dom.js";
import { send } from "../link.js";
import { Shelf } from "../shelf.js";
import { button } from "../widgets.js";
import { sentence, t } from "../words.js";
import { message } from "./entries.js";

/** @typedef {{id: string, at: number, conversation: string, content: string, refusal?: string}} Unsent */

export class Outbox {
  element = h("div", { class: "waiting" });
  /** @type {Shelf<Unsent>} */
  #shelf = new Shelf("unsent");
  #conversation = "";
  #takeBack;
  onChange = () => {};

  /** @param {(text: string) => void} takeBack puts a message back where it was typed */
  constructor(takeBack) {
    this.#takeBack = takeBack;
  }

  /** The conversation of the oldest, so that a fresh page can go on with it. */
  firstConversation() {
    return this.#shelf.all().find((unsent) => !unsent.refusal)?.conversation ?? "";
  }

  all() {
    return this.#shelf.all();
  }

  mine() {
    return this.#shelf.all().filter((unsent) => unsent.conversation === this.#conversation);
  }

  /** @param {string} conversation */
  show(conversation) {
    this.#conversation = conversation;
    this.#draw();
  }

  /** The box has answered for what was asked for, perhaps with a new conversation. @param {string} conversation */
  joined(conversation) {
    for (const unsent of this.mine()) this.#shelf.put({ ...unsent, conversation });
    this.show(conversation);
    for (const unsent of this.mine()) if (!unsent.refusal) this.#send(unsent);
  }

  /** @param {string} content */
  add(content) {
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    this.#send({ id, at: Date.now(), conversation: this.#conversation, content });
  }

  /** @param {string} id */
  remove(id) {
    this.#shelf.remove(id);
    this.#draw();
  }

  /** @param {string} id @param {string} refusal */
  refuse(id, refusal) {
    for (const unsent of this.mine()) if (unsent.id === id) this.#shelf.put({ ...unsent, refusal });
    this.#draw();
  }

  /** The box runs an id once, however often it comes. @param {Unsent} unsent */
  #send(unsent) {
    this.#shelf.put({ ...unsent, refusal: undefined });
    send({ type: "message", id: unsent.id, content: unsent.content });
    this.#draw();
  }

  #draw() {
    this.onChange();
    redraw(this.element, ...this.mine().map((unsent) => message(unsent.content, this.#status(unsent))));
  }

  /** @param {Unsent} unsent */
  #status(unsent) {
    if (!unsent.refusal) return h("span", { class: "note" }, t("Sending…"));
    const edit = () => {
      this.remove(unsent.id);
      this.#takeBack(unsent.content);
    };
    const why = h("span", { role: "alert" }, sentence(unsent.refusal));
    return h(
      "div",
      { class: "refused" },
      why,
      button(t("Edit"), edit, "small"),
      button(t("Send again"), () => this.#send(unsent), "small"),
    );
  }
}
