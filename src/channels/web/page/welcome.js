// The way in: a one-time link, the password, or on a new box its claim and its first model.

import { call, get, post, request } from "./api.js";
import { banners, offerBackups, restoreButton } from "./banners.js";
import { h } from "./dom.js";
import { field, form, submitButton } from "./forms.js";
import { modelForm } from "./settings/model-form.js";
import { button, complain, note } from "./widgets.js";
import { language, t } from "./words.js";
import { browserZone } from "./zones.js";

/** @typedef {import("./main.js").State} State */

/**
 * Shows one screen, until its content calls `done`.
 * @param {string} title
 * @param {(done: () => void) => import("./dom.js").Child[]} content
 * @returns {Promise<void>}
 */
export function screen(title, content) {
  const switchLanguage = () => {
    localStorage.setItem("language", language === "zh" ? "en" : "zh");
    location.reload();
  };
  const other = button(language === "zh" ? "English" : "简体中文", switchLanguage, "quiet");
  return new Promise((resolve) => {
    const main = h(
      "main",
      { class: "welcome" },
      h("img", { src: "icon.svg", alt: "" }),
      h("h1", {}, title),
      ...content(resolve),
      other,
    );
    document.body.replaceChildren(main);
    main.querySelector("input")?.focus();
  });
}

/** Password managers file a password under a name. */
const account = () => h("input", { name: "username", value: "owner", autocomplete: "username", hidden: true });

const signIn = () =>
  screen(t("Sign in to aibox"), (done) => [
    form(
      [
        account(),
        field(t("Password"), "password", { type: "password", required: true, autocomplete: "current-password" }),
      ],
      [submitButton(t("Sign in"))],
      ({ password }) => post("api/login", { password }).then(done),
    ),
    note(
      t(
        "Or scan a one-time code: find it under Settings on a device that is signed in, or run “aibox pair” on the box.",
      ),
    ),
  ]);

/** The box takes its zone and language from the browser that claims it, unless its owner has named a zone. */
async function adoptLocale() {
  const { has_own_timezone } = await call("settings");
  await request({ configure: { language } });
  if (!has_own_timezone) await request({ configure: { timezone: browserZone() } });
}

const claim = () =>
  screen(t("Welcome to aibox"), (done) => {
    const fresh = { type: "password", required: true, minlength: 8, autocomplete: "new-password" };
    const fields = [
      account(),
      field(t("Password"), "password", { ...fresh, hint: t("At least 8 characters.") }),
      field(t("The same again"), "again", fresh),
    ];
    /** @param {import("./forms.js").Values} values */
    const submit = async ({ password, again }) => {
      if (password !== again) throw new Error(t("The two passwords differ."));
      await post("api/claim", { password });
      offerBackups();
      await adoptLocale().catch(complain);
      done();
    };
    return [
      note(t("Choose a password to make this box yours. Your other devices sign in with it.")),
      form(fields, [submitButton(t("Claim this box"))], submit),
    ];
  });

async function chooseModel() {
  const { providers } = await call("settings");
  await screen(t("Choose a model"), (done) => [
    banners(false),
    note(t("aibox thinks with a language model: a provider's, or one on your own network.")),
    modelForm(providers, [], done),
    button(t("Skip for now"), done, "quiet"),
    restoreButton(),
  ]);
}

/** @param {State["claim"]} claim */
function turnAway(claim) {
  const why = {
    needs_link: t(
      "This box is not claimed yet. Open the link that it printed when it started, or run “aibox pair” on it for a new one.",
    ),
    needs_power_cycle: t(
      "For safety, a box can be claimed only in the first 30 minutes after it starts. Unplug it, plug it in again, and reload this page.",
    ),
    needs_own_network: t(
      "A box can be claimed only from its own network. Join the network that it is on, and reload this page.",
    ),
  }[/** @type {string} */ (claim)];
  return screen(t("Welcome to aibox"), () => [
    h("p", {}, why ?? t("Open this page by the link with its token.")),
    button(t("Try again"), () => location.reload()),
  ]);
}

/** @param {State} state */
async function useLink(state) {
  const code = /^#pair=(\w+)/.exec(location.hash)?.[1];
  if (!code) return;
  history.replaceState(null, "", location.pathname);
  if (!state.signed_in) await post("api/pair", { code });
}

/** Returns once the chat can start. @param {State} state */
export async function welcome(state) {
  const trouble = await useLink(state).catch((/** @type {Error} */ error) => error);
  /** @type {State} */
  const { signed_in, claim: claimed } = await get("api/state");
  const entered =
    claimed === "open" ? claim() : signed_in ? undefined : claimed === "claimed" ? signIn() : turnAway(claimed);
  if (trouble) document.querySelector("h1")?.after(h("p", { class: "problem", role: "alert" }, trouble.message));
  addEventListener("hashchange", () => location.hash.startsWith("#pair=") && location.reload());
  await entered;
  if (state.edition === "full" && !(await get("api/state")).has_model) await chooseModel();
}
