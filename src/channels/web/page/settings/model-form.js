// Sets up a model: a provider and its key, or a server; one of its models; then a test, before anything is saved.

import { call, request } from "../api.js";
import { h, redraw } from "../dom.js";
import { field, form, LITERAL, submitButton } from "../forms.js";
import { toast } from "../widgets.js";
import { t } from "../words.js";

/** @typedef {{name: string, url: string, model: string | null, key: string | null}} Provider */

/** @type {Record<string, string>} */
const NAMES = {
  deepseek: "DeepSeek",
  openai: "OpenAI",
  anthropic: "Anthropic",
  gemini: "Gemini",
  kimi: "Kimi",
  glm: "GLM",
  qwen: "Qwen",
  openrouter: "OpenRouter",
  ollama: "Ollama",
  vllm: "vLLM",
};

/** @param {Provider} provider */
const label = ({ name, key }) =>
  key ? (NAMES[name] ?? name) : t("{name}, on my network", { name: NAMES[name] ?? name });

/** @param {Provider | undefined} provider */
function accessFields(provider) {
  const key = { type: "password", autocomplete: "off" };
  if (provider?.key)
    return [field(t("API key"), "key", { ...key, hint: t("It stays on the box, and is sent only to this provider.") })];
  const placeholder = provider ? `192.168.1.20:${new URL(provider.url).port}` : "https://…/v1";
  return [
    field(t("Address"), "api_url", { ...LITERAL, required: true, inputmode: "url", placeholder }),
    field(t("API key, if it needs one"), "key", key),
  ];
}

/** @param {Provider | undefined} provider @param {string[]} listed */
function modelFields(provider, listed) {
  const usual = provider?.model ?? "";
  const options = listed.map((name) => /** @type {[string, string]} */ ([name, name]));
  const model = listed.length
    ? { options, value: listed.includes(usual) ? usual : listed[0] }
    : { ...LITERAL, value: usual, required: true };
  const context = { type: "number", min: 2048, hint: t("Leave it empty unless you have raised it on the server.") };
  return [
    field(t("Model"), "model", model),
    !provider?.key && field(t("Context size, in tokens"), "context_tokens", context),
  ];
}

/** @param {string} wanted @param {string[]} taken */
function freeName(wanted, taken) {
  let name = wanted;
  for (let number = 2; taken.includes(name); number++) name = `${wanted}-${number}`;
  return name;
}

/** @param {Provider[]} providers @param {string[]} taken the names of the profiles that there are @param {() => void} done */
export function modelForm(providers, taken, done) {
  const access = h("div", { oninput: startOver });
  const choice = h("div");
  const go = submitButton("");
  /** @type {Provider | undefined} */
  let provider;

  function startOver() {
    redraw(choice);
    go.textContent = t("Next");
  }

  /** @param {string} name */
  function choose(name) {
    provider = providers.find((known) => known.name === name);
    redraw(access, ...accessFields(provider));
    startOver();
  }

  /** @param {import("../forms.js").Values} values */
  async function submit({ context_tokens, ...values }) {
    const name = freeName(values.provider || "server", taken);
    const wanted = { ...values, name, context_tokens: Number(context_tokens) || null };
    if (!choice.hasChildNodes()) {
      let listed = [];
      try {
        listed = await call({ list_models: wanted });
      } finally {
        // A server that will not list its models may still answer for one that is typed.
        redraw(choice, ...modelFields(provider, listed));
        go.textContent = t("Test and save");
      }
      return;
    }
    const greeting = (await request({ save_model: wanted })).json;
    done();
    toast(greeting ? t("It works. The model says: {greeting}", { greeting }) : t("It works."));
  }

  const options = providers.map((provider) => /** @type {[string, string]} */ ([provider.name, label(provider)]));
  const onchange = (/** @type {Event} */ { target }) => choose(/** @type {HTMLSelectElement} */ (target).value);
  choose(providers[0].name);
  return form(
    [
      field(t("Provider"), "provider", {
        options: [...options, ["", t("Another server, compatible with OpenAI")]],
        onchange,
      }),
      access,
      choice,
    ],
    [go],
    submit,
  );
}
