// Settings: MCP servers, and what their tools may do without asking.

import { call, request } from "../api.js";
import { h, redraw } from "../dom.js";
import { ask, confirm, dialog, field, LITERAL, splitAtCommas, submitButton } from "../forms.js";
import { actions, badge, button, complain, note, row, rows, section } from "../widgets.js";
import { t } from "../words.js";

/**
 * @typedef {import("../forms.js").Values} Values
 * @typedef {{name: string, description: string, read_only: boolean, risk: string}} Tool
 * @typedef {{name: string, summary: string, tools: Tool[], is_home_assistant: boolean, offers_read_only: boolean, offers_comfort: boolean}} Report
 */

const required = { ...LITERAL, required: true };
const password = { type: "password", autocomplete: "off" };

/** @param {string} name @returns {Promise<Report>} */
const test = (name) => call({ mcp: { test: { name } } });

/** People type a server on their network as `nas:8123`. @param {string} address */
const withScheme = (address) => (address.includes("://") ? "" : "http://") + address.trim();

/** @param {string} name @param {Tool} tool @param {(report: Report) => void} draw */
function toolRow(name, tool, draw) {
  /** @param {Event} event */
  const onchange = ({ target }) =>
    request({
      configure: {
        mcpServers: { [name]: { tools: { [tool.name]: /** @type {HTMLSelectElement} */ (target).value } } },
      },
    })
      .then(() => test(name))
      .then(draw, complain);
  const levels = Object.entries({
    low: t("Low: runs"),
    medium: t("Medium: runs, on the receipt"),
    high: t("High: asks, unless granted"),
    critical: t("Critical: never runs"),
  }).map(([value, label]) => h("option", { value, selected: value === tool.risk }, label));
  return row(
    [h("b", {}, tool.name, " ", tool.read_only && badge(t("Read only"))), note(tool.description)],
    h("select", { "aria-label": t("Risk of {name}", { name: tool.name }), onchange }, ...levels),
  );
}

/** @param {Report} first */
function showTools(first) {
  const { name } = first;
  const body = h("div", { class: "stack" });
  /** @param {string} label @param {boolean} comfort */
  const offer = (label, comfort) =>
    button(label, async () => draw(await call({ mcp: { trust: { name, comfort } } })), "primary");
  /** @param {Report} report @returns {void} */
  const draw = (report) =>
    redraw(
      body,
      h("p", {}, report.summary),
      report.is_home_assistant && note(t("Locks, covers, alarms and unclear targets always ask.")),
      actions(
        report.offers_comfort && offer(t("Allow lights, fans and media"), true),
        report.offers_read_only && offer(t("Trust its read-only tools"), false),
      ),
      rows(
        report.tools.map((tool) => toolRow(name, tool, draw)),
        t("It has no tools."),
      ),
    );
  draw(first);
  dialog(name, body);
}

/**
 * A server that fails its test is taken out again, so that the form can be corrected.
 * @param {string} title
 * @param {string} name what to suggest
 * @param {Node[]} fields
 * @param {(values: Values) => object} entry for `mcpServers`
 */
function add(title, name, fields, entry) {
  /** @param {Values} values */
  async function submit(values) {
    const name = values.name.trim();
    await request({ mcp: { add: { name, settings: entry(values) } } });
    try {
      showTools(await test(name));
    } catch (error) {
      await request({ mcp: { remove: { name } } });
      throw error;
    }
  }
  ask(
    title,
    [field(t("Name"), "name", { ...required, value: name }), ...fields],
    submit,
    submitButton(t("Test and save")),
  );
}

function addHomeAssistant() {
  const fields = [
    field(t("Address"), "address", {
      ...required,
      value: "homeassistant.local:8123",
      hint: t("First add the Model Context Protocol integration there."),
    }),
    field(t("Token"), "token", {
      ...password,
      required: true,
      hint: t("A long-lived access token, from Security in your profile there."),
    }),
  ];
  add(t("Add Home Assistant"), "home", fields, ({ address, token }) => ({
    url: `${withScheme(address).replace(/(:\/\/[^/]*).*/, "$1")}/api/mcp`,
    description: "Home Assistant: the state of the house, and its devices",
    token,
  }));
}

function addAddress() {
  const fields = [
    field(t("Address"), "address", { ...required, inputmode: "url", placeholder: "https://…/mcp" }),
    field(t("Token, if it needs one"), "token", password),
  ];
  add(t("Add by address"), "", fields, ({ address, token }) => ({ url: withScheme(address), token }));
}

/** @param {string} line */
function variable(line) {
  const [name, ...value] = line.split("=");
  if (!value.length) throw new Error(t("Write each variable as NAME=value."));
  return [name.trim(), value.join("=").trim()];
}

function addProgram() {
  const fields = [
    field(t("Command"), "line", { ...required, hint: t("It runs in the sandbox, and does not see the workspace.") }),
    field(t("Hosts that it may reach"), "hosts", {
      ...LITERAL,
      hint: t("With commas between them. * is every public host."),
    }),
    field(t("Variables"), "variables", {
      ...LITERAL,
      rows: 2,
      placeholder: "API_KEY=…",
      hint: t("Keys, tokens and passwords go to keys.env."),
    }),
  ];
  add(t("Add a program"), "", fields, ({ line, hosts, variables }) => ({
    command_line: line,
    hosts: splitAtCommas(hosts),
    env: Object.fromEntries(
      variables
        .split("\n")
        .filter((line) => line.trim())
        .map(variable),
    ),
  }));
}

/** @param {{name: string, place: string}} server */
function serverRow({ name, place }) {
  const show = () =>
    test(name).then(showTools, (error) => dialog(name, h("p", { class: "problem", role: "alert" }, error.message)));
  const remove = () =>
    confirm(t("Remove"), t("{name} and its grants will be removed. Its files and keys stay.", { name }), () =>
      request({ mcp: { remove: { name } } }),
    );
  return row([h("b", {}, name), note(place)], button(t("Test"), show), button(t("Remove"), remove));
}

/** @type {import("../views/settings.js").Section} */
export async function mcpServers() {
  return section(
    t("MCP servers"),
    rows(
      (await call({ mcp: "list" })).map(serverRow),
      t("A server gives the agent further tools, such as those of your house."),
    ),
    actions(
      button(t("Add Home Assistant"), addHomeAssistant),
      button(t("Add by address"), addAddress),
      button(t("Add a program"), addProgram),
    ),
  );
}
