// The audit log, and whether its chain holds.

import { call, request } from "../api.js";
import { h, redraw } from "../dom.js";
import { badge, button, complain, row, rows, searchBox } from "../widgets.js";
import { t, time } from "../words.js";

/** @typedef {{number: number, at: number, kind: string, conversation: string, text: string}} Entry */

const PAGE = 100;

/** @returns {Record<string, string>} */
const kinds = () => ({
  call: t("Tool call"),
  card: t("Card"),
  decision: t("Decision"),
  settings: t("Settings"),
  login: t("Refused sign-in"),
  violation: t("Refused action"),
});

/** @param {Entry} entry */
function entryRow({ number, at, kind, text }) {
  const mark = badge(kinds()[kind], ["login", "violation"].includes(kind) ? "bad" : "");
  return row([
    h("p", {}, text),
    h("div", { class: "badges" }, mark, h("span", { class: "note" }, `${time(at * 1000)} · #${number}`)),
  ]);
}

/** @type {import("./index.js").Mount} */
export function mount(root) {
  const [chain, list] = [h("div"), h("div")];
  let limit = PAGE;
  const search = searchBox(t("Search the log"), refresh);
  const options = Object.entries({ "": t("Everything"), ...kinds() }).map(([value, label]) =>
    h("option", { value }, label),
  );
  const kind = h("select", { "aria-label": t("Kind"), onchange: () => refresh().catch(complain) }, ...options);
  const more = () => {
    limit += 4 * PAGE;
    return refresh();
  };
  async function refresh() {
    /** @type {Entry[]} */
    const entries = await call({ audit: { kind: kind.value || null, contains: search.value.trim(), limit } });
    redraw(
      list,
      rows(entries.reverse().map(entryRow), t("Nothing found.")),
      entries.length === limit && button(t("Show more"), more),
    );
  }
  // This reads the whole log, so it is done on opening and on request rather than for each new record.
  async function verify() {
    const { status, text } = await request("audit_verify");
    redraw(
      chain,
      h(
        "div",
        { class: status ? "banner bad" : "banner good" },
        h("span", {}, text),
        button(t("Check again"), verify, "small"),
      ),
    );
  }
  verify().catch(complain);
  root.append(chain, h("div", { class: "tools" }, search, kind), list);
  return refresh;
}
