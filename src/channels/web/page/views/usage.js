// Tokens and cost.

import { call } from "../api.js";
import { h, redraw } from "../dom.js";
import { section, tiles } from "../widgets.js";
import { number, t, time } from "../words.js";

/** @typedef {{calls: number, tokens: {input: number, cached: number, output: number}, cost: number | null}} Spend */
/** @typedef {Record<string, Spend>} Spending */

const DAYS = 30;

/** @param {Spend | undefined} spend */
const total = (spend) => (spend ? spend.tokens.input + spend.tokens.output : 0);

/** @param {number} cost */
const money = (cost) => number(cost, { maximumFractionDigits: 4 });

/** A day has no zone of its own. @param {string} day */
const dayName = (day) => time(day, { month: "short", day: "numeric", timeZone: "UTC" });

/** @param {string} today @param {Spending} days */
function chart(today, days) {
  const dates = Array.from({ length: DAYS }, (_, at) =>
    new Date(Date.parse(today) - (DAYS - 1 - at) * 864e5).toISOString().slice(0, 10),
  );
  const most = Math.max(...dates.map((date) => total(days[date])));
  const bars = dates.map((date) => {
    const bar = h("i", { title: `${dayName(date)}: ${number(total(days[date]))}`, class: !days[date] && "nothing" });
    bar.style.height = `${(100 * total(days[date])) / (most || 1)}%`;
    return bar;
  });
  const axis = [0, DAYS / 2, DAYS - 1].map((at) => h("span", {}, dayName(dates[at])));
  const top = h("span", { class: "note" }, t("{count} tokens", { count: number(most) }));
  return h(
    "div",
    { class: "chart", role: "img", "aria-label": t("Tokens by day") },
    top,
    h("div", { class: "bars" }, ...bars),
    h("div", { class: "axis note" }, ...axis),
  );
}

/** @param {string} title @param {[string, Spend][]} lines */
function table(title, lines) {
  if (!lines.length) return null;
  const hasCost = lines.some(([, spend]) => spend.cost !== null);
  const head = [t("Calls"), t("In"), t("Cached"), t("Out"), ...(hasCost ? [t("Cost")] : [])].map((name) =>
    h("th", { class: "right" }, name),
  );
  const line = (/** @type {[string, Spend]} */ [name, { calls, tokens, cost }]) => {
    const cells = [
      ...[calls, tokens.input, tokens.cached, tokens.output].map((count) => number(count)),
      ...(hasCost ? [money(cost ?? 0)] : []),
    ];
    return h("tr", {}, h("th", { scope: "row" }, name), ...cells.map((text) => h("td", { class: "right" }, text)));
  };
  const grid = h("table", {}, h("tr", {}, h("td"), ...head), ...lines.map(line));
  return section(title, h("div", { class: "scrolls panel", tabindex: 0, role: "group", "aria-label": title }, grid));
}

/** @type {import("./index.js").Mount} */
export const mount = (root) => async () => {
  /** @type {{date: string, today: number, cap: number | null, days: Spending, profiles: Spending, jobs: Spending}} */
  const { date, today, cap, days, profiles, jobs } = await call("usage");
  const spends = Object.values(days);
  const cost = spends.reduce((sum, spend) => sum + (spend.cost ?? 0), 0);
  redraw(
    root,
    tiles([
      [t("Tokens today"), number(today), cap ? t("of {most}", { most: number(cap) }) : ""],
      [
        t("Tokens in 30 days"),
        number(spends.reduce((sum, spend) => sum + total(spend), 0)),
        cost ? t("Cost: {cost}", { cost: money(cost) }) : "",
      ],
    ]),
    section(t("Tokens by day"), chart(date, days)),
    table(t("By model"), Object.entries(profiles)),
    table(t("By job"), Object.entries(jobs)),
    table(
      t("By day"),
      Object.entries(days)
        .reverse()
        .map(([day, spend]) => [dayName(day), spend]),
    ),
  );
};
