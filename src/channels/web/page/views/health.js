// How the box is doing, and what `aibox doctor` says.

import { call } from "../api.js";
import { h, redraw } from "../dom.js";
import { actions, badge, button, note, row, rows, section, tiles } from "../widgets.js";
import { bytes, number, sentence, t, time } from "../words.js";

/** @typedef {{title: string, state: string, detail: string, fix: string | null}} Finding */

/** @param {Finding} finding */
function findingRow({ title, state, detail, fix }) {
  const mark =
    state === "ok"
      ? badge(t("Fine"), "good")
      : state === "warning"
        ? badge(t("Warning"), "warn")
        : badge(t("Failed"), "bad");
  return row([h("b", {}, sentence(title), " ", mark), note(detail), fix && h("p", {}, fix)]);
}

async function figures() {
  const health = await call("health");
  /** @template T @param {T | null} value @param {(value: T) => string} show */
  const known = (value, show) => (value === null ? "–" : show(value));
  const sensor = (/** @type {unknown} */ value) => (value === null ? t("Not reported") : "");
  const power = known(health.under_voltage, (isLow) => (isLow ? t("Too low") : t("Fine")));
  return [
    health.under_voltage &&
      h(
        "p",
        { class: "banner bad" },
        t("The power supply is too weak, which can damage the card. Use the official one, with a short cable."),
      ),
    tiles([
      [
        t("Temperature"),
        known(health.celsius, (celsius) => `${number(celsius, { maximumFractionDigits: 0 })} °C`),
        sensor(health.celsius),
      ],
      [t("Supply voltage"), power, sensor(health.under_voltage)],
      [
        t("Free memory"),
        known(health.memory_available, bytes),
        t("of {most}", { most: known(health.memory_total, bytes) }),
      ],
      [t("aibox's memory"), known(health.own_memory, bytes), t("Version {version}", { version: health.version })],
      [
        t("Written to the drive today"),
        known(health.bytes_written, bytes),
        t("Since {time}", { time: time(health.written_since) }),
      ],
    ]),
  ];
}

/** @type {import("./index.js").Mount} */
export function mount(root) {
  const [top, checks] = [h("div"), h("div", {}, h("p", { class: "empty" }, t("Checking…")))];
  const refresh = () =>
    Promise.all([
      figures().then((parts) => redraw(top, ...parts)),
      call("doctor").then((findings) => redraw(checks, rows(findings.map(findingRow), ""))),
    ]);
  root.append(top, section(t("Checks"), checks, actions(button(t("Check again"), refresh))));
  return refresh;
}
