// Starts the page: its language and theme, the way in, then the chat and the views.

import { get } from "./api.js";
import { h } from "./dom.js";
import { startShell } from "./shell.js";
import { applyTheme } from "./theme.js";
import { button } from "./widgets.js";
import { loadWords, t } from "./words.js";

/**
 * @typedef {object} State
 * @property {boolean} signed_in
 * @property {"open" | "claimed" | "needs_link" | "needs_power_cycle" | "needs_own_network" | "never"} claim
 * @property {"full" | "open"} edition
 * @property {boolean | null} has_model
 */

async function start() {
  applyTheme();
  await loadWords();
  /** @type {State} */
  const state = await get("api/state");
  const isReady = state.signed_in && state.claim !== "open" && state.has_model && !location.hash.startsWith("#pair=");
  if (!isReady) await (await import("./welcome.js")).welcome(state);
  startShell(state.edition);
}

start().catch((/** @type {Error} */ error) => {
  const again = button(t("Try again"), () => location.reload());
  document.body.replaceChildren(
    h("main", { class: "welcome" }, h("h1", {}, "aibox"), h("p", { role: "alert" }, error.message), again),
  );
});
