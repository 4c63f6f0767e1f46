// Files that go with the next message, from the picker, a drop or a paste. Each is uploaded as soon as it is given.

import { upload } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { complain, iconButton } from "../widgets.js";
import { t } from "../words.js";

export class Attachments {
  element = h("div", { class: "attachments" });
  /** Each chip's path in the workspace, or `undefined` until it has arrived. @type {Map<HTMLElement, string | undefined>} */
  #paths = new Map();
  #picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => this.#pick() });
  button = iconButton("attach", t("Attach a file"), () => this.#picker.click());

  /** @param {HTMLElement} target takes drops and pastes */
  listenAt(target) {
    target.append(this.#picker);
    target.addEventListener(
      "dragover",
      (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault(),
    );
    /** @param {Event} event @param {DataTransfer | null} data */
    const take = (event, data) => {
      if (!data?.files.length) return;
      event.preventDefault();
      for (const file of data.files) this.#add(file);
    };
    target.addEventListener("drop", (event) => take(event, event.dataTransfer));
    // Text copied from a document often comes with a picture of itself.
    target.addEventListener(
      "paste",
      (event) => event.clipboardData?.getData("text/plain") || take(event, event.clipboardData),
    );
  }

  isUploading() {
    return [...this.#paths.values()].includes(undefined);
  }

  /** A line for each, which tells the agent where to look. */
  lines() {
    return [...this.#paths.values()].map((path) => t("Attached: {path}", { path: path ?? "" }));
  }

  clear() {
    for (const chip of this.#paths.keys()) this.#remove(chip);
  }

  #pick() {
    for (const file of this.#picker.files ?? []) this.#add(file);
    this.#picker.value = "";
  }

  /** @param {HTMLElement} chip */
  #remove(chip) {
    this.#paths.delete(chip);
    chip.remove();
  }

  /** @param {File} file */
  async #add(file) {
    const mark = icon("wait");
    const remove = iconButton("close", t("Remove {name}", { name: file.name }), () => this.#remove(chip));
    const chip = h("span", { class: "chip" }, mark, h("span", {}, file.name), remove);
    this.#paths.set(chip, undefined);
    this.element.append(chip);
    try {
      const path = await upload(file);
      if (this.#paths.has(chip)) this.#paths.set(chip, path);
      mark.replaceWith(icon("file"));
    } catch (error) {
      this.#remove(chip);
      complain(error);
    }
  }
}
