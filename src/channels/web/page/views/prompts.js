// The files that every conversation starts with.

import { call, request } from "../api.js";
import { h, redraw } from "../dom.js";
import { ask, field } from "../forms.js";
import { button, note, row, rows, toast } from "../widgets.js";
import { t } from "../words.js";

/** @typedef {{name: string, content: string}} Prompt */

/** @param {string} name */
const titleOf = (name) =>
  ({
    "00_IDENTITY.md": t("About you"),
    "10_RULES.md": t("Working rules"),
    "99_SOUL.md": t("The agent's character"),
    "100_STATUS.md": t("Where things stand"),
  })[name] ?? name;

/** @param {Prompt} prompt */
function edit({ name, content: was }) {
  ask(titleOf(name), [field(name, "content", { value: was, rows: 14, class: "mono" })], async ({ content }) => {
    try {
      toast((await request({ save_prompt: { name, content, was } })).text);
    } catch (error) {
      // Told that it was changed elsewhere, the owner may save over that.
      was = (await call("prompts")).find((/** @type {Prompt} */ prompt) => prompt.name === name)?.content;
      throw error;
    }
  });
}

/** @param {Prompt} prompt */
const promptRow = (prompt) =>
  row(
    [h("b", {}, titleOf(prompt.name)), h("p", { class: "excerpt note" }, prompt.content.trim() || t("Empty"))],
    button(t("Edit"), () => edit(prompt)),
  );

/** @type {import("./index.js").Mount} */
export const mount = (root) => async () =>
  redraw(
    root,
    note(t("The agent reads these at the start of every conversation, in this order.")),
    rows((await call("prompts")).map(promptRow), t("None")),
  );
