// Settings, one section for each subject.

import { call, request } from "../api.js";
import { h, redraw } from "../dom.js";
import { backup } from "../settings/backup.js";
import { devices } from "../settings/devices.js";
import { general, thisDevice } from "../settings/general.js";
import { grants } from "../settings/grants.js";
import { mcpServers } from "../settings/mcp.js";
import { models } from "../settings/models.js";
import { actions, button } from "../widgets.js";
import { t } from "../words.js";

/**
 * @typedef {object} Settings
 * @property {import("../settings/models.js").Model[]} models the default first
 * @property {import("../settings/model-form.js").Provider[]} providers
 * @property {string | null} timezone
 * @property {string} language
 * @property {string} approvals
 * @property {{tokens_per_day: number | null}} budget
 * @property {{host: string, port: number} | null} proxy
 * @property {string[]} warnings
 *
 * @typedef {(settings: Settings) => Promise<Node>} Section
 */

/** @type {Section[]} */
const SECTIONS = [models, mcpServers, grants, devices, backup, general];

/** @type {import("./index.js").Mount} */
export function mount(root, { edition }) {
  return async function refresh() {
    if (edition === "open")
      return redraw(root, thisDevice(refresh), actions(button(t("Sign out"), () => request({ sign_out: {} }))));
    /** @type {Settings} */
    const settings = await call("settings");
    const sections = await Promise.all(SECTIONS.map((section) => section(settings)));
    redraw(
      root,
      ...settings.warnings.map((warning) => h("p", { class: "banner warn" }, warning)),
      ...sections,
      thisDevice(refresh),
    );
  };
}
