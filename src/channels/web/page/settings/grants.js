// Settings: what the agent may reach beyond its workspace.

import { call, request } from "../api.js";
import { h } from "../dom.js";
import { ask, field, LITERAL } from "../forms.js";
import { actions, button, note, row, rows, section } from "../widgets.js";
import { sentence, t } from "../words.js";

/** @typedef {["network", "allow"] | ["sandbox", "read" | "write" | "devices" | "secrets"]} Place */

/** The list is read again first, since another tab may have changed it. @param {Place} place @param {(list: string[]) => string[]} change */
async function edit([group, key], change) {
  const list = change((await call("settings"))[group][key]);
  await request({ configure: { [group]: { [key]: [...new Set(list)] } } });
}

/** @param {Place} place @param {string} value */
const grant = (place, value) => edit(place, (list) => [...list, value.trim()]);

const required = { ...LITERAL, required: true };

/** People paste a page's address. @param {string} typed */
function hostOf(typed) {
  const text = typed.trim().replaceAll("：", ":");
  return text.includes("://") && URL.canParse(text) ? new URL(text).host : text;
}

const addHost = () =>
  ask(
    t("Allow a host"),
    [
      field(t("Host"), "host", {
        ...required,
        placeholder: "nas.local:5000",
        hint: t("A name or address with an optional port, or a subnet."),
      }),
    ],
    ({ host }) => grant(["network", "allow"], hostOf(host)),
  );

function addFolder() {
  /** @type {[string, string][]} */
  const options = [
    ["read", t("Read only")],
    ["write", t("Read and write. Undo does not reach it")],
  ];
  const fields = [
    field(t("Folder"), "path", { ...required, placeholder: "/media/usb/photos" }),
    field(t("Access"), "access", { options }),
  ];
  ask(t("Share a folder"), fields, ({ path, access }) =>
    grant(["sandbox", access === "write" ? "write" : "read"], path),
  );
}

function addSensor() {
  /** @type {[string, string][]} */
  const options = [
    ["gpio", "GPIO"],
    ["i2c", "I2C"],
    ["spi", "SPI"],
    ["camera", t("Camera")],
  ];
  ask(t("Allow sensors"), [field(t("Kind"), "kind", { options })], ({ kind }) => grant(["sandbox", "devices"], kind));
}

function addSecret() {
  const hint = t(
    "Commands get it as a variable of this name. The model is never shown it. Leave it empty if keys.env has it.",
  );
  const fields = [
    field(t("Name"), "name", { ...required, placeholder: "NAS_TOKEN", pattern: "\\w+" }),
    field(t("Value"), "value", { type: "password", autocomplete: "off", hint }),
  ];
  ask(t("Give a secret"), fields, async ({ name, value }) => {
    if (value) await request({ save_secret: { name, value } });
    await grant(["sandbox", "secrets"], name);
  });
}

/** @type {import("../views/settings.js").Section} */
export async function grants(settings) {
  /** @type {[Place, string][]} */
  const kinds = [
    [["network", "allow"], t("Host")],
    [["sandbox", "read"], t("Folder, read only")],
    [["sandbox", "write"], t("Folder, read and write")],
    [["sandbox", "devices"], t("Sensors")],
    [["sandbox", "secrets"], t("Secret")],
  ];
  const written = kinds.flatMap(([place, kind]) =>
    /** @type {string[]} */ (/** @type {any} */ (settings)[place[0]][place[1]]).map((value) =>
      row(
        [h("b", {}, value), note(kind)],
        button(t("Revoke"), () => edit(place, (list) => list.filter((other) => other !== value))),
      ),
    ),
  );
  /** @type {{id: string, description: string}[]} */
  const given = await call("grants");
  const fromCards = given.map(({ id, description }) =>
    row(
      [h("b", {}, sentence(description)), note(t("Allowed on a card"))],
      button(t("Revoke"), () => request({ revoke: { id } })),
    ),
  );
  return section(
    t("Grants"),
    rows([...written, ...fromCards], t("The agent has only its workspace and the public web.")),
    actions(
      button(t("Allow a host"), addHost),
      button(t("Share a folder"), addFolder),
      button(t("Allow sensors"), addSensor),
      button(t("Give a secret"), addSecret),
    ),
  );
}
