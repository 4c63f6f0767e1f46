// Where messages are typed. It is never disabled: what is sent during a turn is queued.

import { call } from "../api.js";
import { h, redraw } from "../dom.js";
import { button, complain, iconButton, toast } from "../widgets.js";
import { t } from "../words.js";
import { Attachments } from "./attachments.js";

/** A frame may have 1 MiB, of which a little is not the message. */
const LARGEST = (1 << 20) - 200;

/** Safari has already ended the composition when it reports the Enter that picked a word. */
const COMPOSING = 229;

/** Where there is no keyboard with a Shift key, Enter makes a new line. */
const isTouch = matchMedia("(pointer: coarse)");

export class Composer {
  input = h("textarea", { rows: 1, "aria-label": t("Message"), placeholder: t("Message, or /command") });
  attachments = new Attachments();
  #hints = h("div", { class: "hints" });
  /** @type {{usage: string, purpose: string}[] | undefined} */
  #commands;
  #send;

  /** @param {{send: (text: string) => boolean, stop: () => void, hasFiles: boolean}} chat `send` says if it took the text */
  constructor({ send, stop, hasFiles }) {
    this.#send = send;
    this.stop = iconButton("stop", t("Stop"), stop);
    this.stop.hidden = true;
    const go = iconButton("send", t("Send"), () => this.#submit());
    go.classList.add("primary");
    const line = h("div", { class: "line" }, hasFiles && this.attachments.button, this.input, this.stop, go);
    this.element = h("div", { class: "composer" }, this.#hints, this.attachments.element, line);
    this.input.value = sessionStorage.getItem("draft") ?? "";
    this.input.addEventListener("input", () => this.#changed());
    this.input.addEventListener("keydown", (event) => this.#press(event));
  }

  /** @param {string} text goes before whatever has been typed since */
  takeBack(text) {
    this.#set([text, this.input.value].filter(Boolean).join("\n"));
  }

  clear() {
    this.attachments.clear();
    this.#set("");
  }

  focus() {
    if (!isTouch.matches) this.input.focus();
  }

  /** @param {string} text */
  #set(text) {
    this.input.value = text;
    this.input.focus();
    this.#changed();
  }

  #changed() {
    const { style, value } = this.input;
    style.height = "auto";
    style.height = `${this.input.scrollHeight}px`;
    sessionStorage.setItem("draft", value.length < LARGEST ? value : "");
    this.#suggest().catch(complain);
  }

  async #suggest() {
    const typed = () => /^\/[\p{L}\p{N}_-]*$/u.exec(this.input.value)?.[0].toLowerCase();
    // Read again for each command, since skills come and go.
    this.#commands = typed() ? (this.#commands ?? (await call("commands"))) : undefined;
    const matches = this.#commands?.filter(({ usage }) => usage.startsWith(typed() ?? " ")) ?? [];
    const hint = (/** @type {{usage: string, purpose: string}} */ { usage, purpose }) =>
      button(
        h("span", {}, h("b", {}, usage), h("span", { class: "note" }, purpose)),
        () => this.#set(`${usage.split(" ")[0]} `),
        "quiet",
      );
    redraw(this.#hints, ...matches.map(hint));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.isComposing || event.keyCode === COMPOSING || event.shiftKey) return;
    const hint = this.#hints.querySelector("button");
    if (event.key === "Tab" && hint) hint.click();
    else if (event.key === "Enter" && !isTouch.matches) this.#submit();
    else return;
    event.preventDefault();
  }

  #submit() {
    const text = [this.input.value.trim(), ...this.attachments.lines()].filter(Boolean).join("\n");
    if (this.attachments.isUploading()) return toast(t("A file is still being uploaded."));
    if (new Blob([JSON.stringify(text)]).size > LARGEST)
      return toast(t("A message may have at most 1 MiB. Attach it as a file."), true);
    if (!text || !this.#send(text)) return;
    this.clear();
  }
}
