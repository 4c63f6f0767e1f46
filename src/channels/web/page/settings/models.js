// Settings: which models there are, and which answers.

import { request } from "../api.js";
import { h } from "../dom.js";
import { ask, confirm, dialog, field } from "../forms.js";
import { actions, badge, button, note, row, rows, section } from "../widgets.js";
import { t } from "../words.js";
import { modelForm } from "./model-form.js";

/** @typedef {{name: string, model: string, server: string, key_env: string | null, is_written: boolean, problem: string | null}} Model */

/** @param {Model} model */
const replaceKey = ({ name, key_env }) =>
  ask(
    t("New key for {name}", { name }),
    [field(t("API key"), "value", { type: "password", autocomplete: "off", required: true })],
    ({ value }) => request({ save_secret: { name: key_env, value } }),
  );

/** @param {Model} model @param {boolean} isDefault */
function modelRow(model, isDefault) {
  const { name } = model;
  const remove = () =>
    confirm(t("Remove"), t("{name} will be taken out of the settings. Its key stays in keys.env.", { name }), () =>
      request({ configure: { models: { [name]: null }, ...(isDefault && { default_model: null }) } }),
    );
  return row(
    [
      h("b", {}, model.model, " ", isDefault && badge(t("Default"), "good")),
      note(`${name} · ${model.server}`),
      model.problem && h("p", { class: "problem" }, model.problem),
    ],
    !isDefault && button(t("Make default"), () => request({ configure: { default_model: name } })),
    model.key_env && button(t("New key"), () => replaceKey(model)),
    model.is_written && button(t("Remove"), remove),
  );
}

/** @type {import("../views/settings.js").Section} */
export async function models({ models, providers }) {
  const add = () => {
    const form = modelForm(
      providers,
      models.map((model) => model.name),
      () => element.close(),
    );
    const element = dialog(t("Add a model"), form);
  };
  const list = rows(
    models.map((model, at) => modelRow(model, at === 0)),
    t("No model is set up yet."),
  );
  return section(t("Models"), list, actions(button(t("Add a model"), add, "primary")));
}
