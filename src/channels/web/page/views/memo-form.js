// Adds a memo, or changes one.

import { request } from "../api.js";
import { h } from "../dom.js";
import { ask, field, LITERAL, splitAtCommas } from "../forms.js";
import { toast } from "../widgets.js";
import { t } from "../words.js";

/** @typedef {import("./memos.js").Memo} Memo */

/** Its times carry the offset of the box's zone, so their start is the local time there. @param {string | null | undefined} time */
const local = (time) => time?.slice(0, 16) ?? "";

/** @param {Partial<Memo>} memo @returns {Record<string, string>} */
const typed = (memo) => ({
  title: memo.title ?? "",
  details: memo.details ?? "",
  at: local(memo.next?.[0]),
  repeat: memo.repeat ?? "",
  until: local(memo.until),
  prompt: memo.prompt ?? "",
  command: memo.command ?? "",
  condition: memo.condition ?? "",
  priority: memo.priority ?? "normal",
  tags: memo.tags?.join(", ") ?? "",
});

/** @param {Record<string, string>} old */
function fields(old) {
  /** @type {[string, string][]} */
  const repeats = [
    ["", t("Once")],
    ["daily", t("Daily")],
    ["weekdays", t("On weekdays")],
    ["weekly", t("Weekly")],
    ["monthly", t("Monthly")],
    ["yearly", t("Yearly")],
    ["every 1h", t("Hourly")],
    ["every 5m", t("Every 5 minutes")],
  ];
  if (!repeats.some(([rule]) => rule === old.repeat)) repeats.push([old.repeat, old.repeat]);
  /** @type {[string, string][]} */
  const priorities = [
    ["low", t("Low")],
    ["normal", t("Normal")],
    ["high", t("High")],
  ];
  return [
    field(t("Title"), "title", { value: old.title, required: true, autocomplete: "off" }),
    field(t("When"), "at", {
      value: old.at,
      type: "datetime-local",
      hint: t("In the box's time zone. Without a time it is a note."),
    }),
    field(t("Repeat"), "repeat", { value: old.repeat, options: repeats }),
    h(
      "details",
      { open: Boolean(old.prompt || old.command || old.details) },
      h("summary", {}, t("More")),
      field(t("Details"), "details", { value: old.details, rows: 2 }),
      field(t("Prompt"), "prompt", {
        value: old.prompt,
        rows: 3,
        hint: t("Makes it a job: the agent does this, and tells you the result."),
      }),
      field(t("Command or web address to watch"), "command", { value: old.command, ...LITERAL }),
      field(t("Speak up when it"), "condition", {
        value: old.condition,
        ...LITERAL,
        placeholder: "changes / above 30 / matches in stock",
      }),
      field(t("Another repeat"), "rule", { ...LITERAL, placeholder: "every 3 days / 30 8 * * 1-5" }),
      field(t("Until"), "until", { value: old.until, type: "datetime-local" }),
      field(t("Priority"), "priority", { value: old.priority, options: priorities }),
      field(t("Tags"), "tags", { value: old.tags }),
    ),
  ];
}

/** Only what was changed is sent, so that a new title does not move a repeat's first time. @param {Memo} [memo] */
export function editMemo(memo) {
  const old = typed(memo ?? {});
  ask(memo ? t("Edit the memo") : t("New memo"), fields(old), async ({ rule, ...values }) => {
    const changed = Object.entries({ ...values, repeat: rule.trim() || values.repeat }).filter(
      ([name, value]) => value !== old[name],
    );
    const draft = Object.fromEntries(
      changed.map(([name, value]) => [name, name === "tags" ? splitAtCommas(value) : value || "none"]),
    );
    toast((await request({ memo: { action: memo ? "update" : "add", id: memo?.id, ...draft } })).text);
  });
}
