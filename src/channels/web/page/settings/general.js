// Settings: the box's zone, caution, budget and proxy, and this device's look.

import { request } from "../api.js";
import { h } from "../dom.js";
import { ask, field, LITERAL } from "../forms.js";
import { chooseTheme, chosenTheme } from "../theme.js";
import { button, note, row, rows, section, toast } from "../widgets.js";
import { language, number, t } from "../words.js";
import { allZones } from "../zones.js";

/** @type {[string, string][]} */
const LANGUAGES = [
  ["en", "English"],
  ["zh", "简体中文"],
];

/** @param {[string, string][]} options @param {string} value */
const labelOf = (options, value) => options.find(([known]) => known === value)?.[1] ?? value;

/**
 * A row that shows one value, and a dialog that changes it.
 * @param {string} label
 * @param {string} shown
 * @param {Parameters<typeof field>[2]} input
 * @param {(value: string) => unknown} save
 */
function setting(label, shown, input, save) {
  const change = button(t("Change"), () => ask(label, [field(label, "value", input)], ({ value }) => save(value)));
  change.setAttribute("aria-label", `${t("Change")}: ${label}`);
  return row([h("b", {}, label), note(shown)], change);
}

/** @param {string} label @param {[string, string][]} options @param {string} value @param {(value: string) => unknown} save */
const choice = (label, options, value, save) => setting(label, labelOf(options, value), { options, value }, save);

/** @param {object} changes */
const configure = (changes) => request({ configure: changes });

/** @param {import("../views/settings.js").Settings["proxy"]} proxy */
function proxyRow(proxy) {
  const edit = () => {
    const hint = t("It is kept in memory only, so give it again after a restart.");
    const fields = [
      field(t("Host"), "host", { ...LITERAL, required: true, value: proxy?.host }),
      field(t("Port"), "port", { type: "number", required: true, value: proxy?.port ?? 1080 }),
      field(t("User name, if it needs one"), "user", LITERAL),
      field(t("Password"), "password", { type: "password", autocomplete: "off", hint }),
    ];
    ask(t("SOCKS5 proxy"), fields, ({ host, port, user, password }) => {
      const account = user && `${[user, password].filter(Boolean).map(encodeURIComponent).join(":")}@`;
      return request({ proxy: `socks5://${account}${host.trim()}:${port}` });
    });
  };
  const change = button(t("Change"), edit);
  change.setAttribute("aria-label", `${t("Change")}: ${t("SOCKS5 proxy")}`);
  const off = proxy && button(t("Turn off"), async () => toast((await request({ proxy: "off" })).text));
  return row([h("b", {}, t("SOCKS5 proxy")), note(proxy ? `${proxy.host}:${proxy.port}` : t("None"))], off, change);
}

/** @type {import("../views/settings.js").Section} */
export async function general({ timezone, language, approvals, budget: { tokens_per_day }, proxy }) {
  const zone = timezone ?? "UTC";
  const zones = [...new Set([zone, ...allZones()])].map((name) => /** @type {[string, string]} */ ([name, name]));
  const cap = { type: "number", min: 1, required: true, value: tokens_per_day };
  const list = [
    choice(t("Time zone"), zones, zone, (timezone) => configure({ timezone })),
    choice(t("Language of the terminal and other clients"), LANGUAGES, language, (language) => configure({ language })),
    choice(
      t("Ask before"),
      [
        ["boundary", t("What is risky or cannot be undone")],
        ["every_write", t("Every change")],
      ],
      approvals,
      (approvals) => configure({ approvals }),
    ),
    setting(t("Tokens a day, at most"), tokens_per_day ? number(tokens_per_day) : t("No limit"), cap, (value) =>
      configure({ budget: { tokens_per_day: Number(value) } }),
    ),
    proxyRow(proxy),
  ];
  return section(t("The box"), rows(list, ""));
}

/** @param {() => unknown} redraw */
export function thisDevice(redraw) {
  /** @param {string} chosen */
  const speak = (chosen) => {
    localStorage.setItem("language", chosen);
    location.reload();
  };
  /** @param {string} theme */
  const look = (theme) => {
    chooseTheme(theme);
    return redraw();
  };
  /** @type {[string, string][]} */
  const themes = [
    ["", t("As the device")],
    ["light", t("Light")],
    ["dark", t("Dark")],
  ];
  return section(
    t("This device"),
    rows([choice(t("Language"), LANGUAGES, language, speak), choice(t("Theme"), themes, chosenTheme(), look)], ""),
  );
}
