// Notes, reminders, jobs and watchers.

import { call, request } from "../api.js";
import { h, redraw } from "../dom.js";
import { confirm, dialog } from "../forms.js";
import { actions, badge, button, note, row, rows, searchBox, section, toast } from "../widgets.js";
import { number, sentence, t, time } from "../words.js";
import { editMemo } from "./memo-form.js";

/**
 * @typedef {{due: string, late: boolean, status: string, text: string | null, tokens: number}} Run
 * @typedef {object} Memo
 * @property {string} id
 * @property {"note" | "reminder" | "job" | "watcher"} kind
 * @property {"active" | "paused" | "done"} state
 * @property {string} title
 * @property {string} timing
 * @property {string} priority
 * @property {string[]} tags
 * @property {string[]} next
 * @property {string | null} details
 * @property {string | null} zone
 * @property {string | null} repeat
 * @property {string | null} until
 * @property {string | null} [prompt]
 * @property {string | null} [command]
 * @property {string | null} [condition]
 * @property {Run | null} last_run
 */

const PAGE = 50;

/** @param {Memo} memo @param {string} action @param {string} [at] */
const act = async ({ id }, action, at) => toast((await request({ memo: { action, id, at } })).text);

/** @param {Run} run */
function status({ status }) {
  if (status === "failed") return badge(t("Failed"), "bad");
  if (status === "succeeded") return badge(t("Succeeded"), "good");
  return badge(status === "running" ? t("Running…") : t("Nothing to say"));
}

/** @param {Memo} memo */
async function showRuns(memo) {
  /** @param {string} at */
  const when = (at) => time(at, { dateStyle: "full", timeStyle: "short", timeZone: memo.zone ?? undefined });
  /** @param {Run} run */
  const runRow = (run) =>
    row([
      h("b", {}, when(run.due), " ", status(run), " ", run.late && badge(t("Late"), "warn")),
      note(run.text),
      run.tokens > 0 && note(t("{count} tokens", { count: number(run.tokens) })),
    ]);
  const runs = await call({ runs: { memo: memo.id } });
  dialog(
    memo.title,
    section(
      t("Next runs"),
      rows(
        memo.next.map((at) => row([when(at)])),
        t("None"),
      ),
    ),
    section(t("History"), rows(runs.map(runRow), t("It has not run yet."))),
  );
}

/** @param {Memo} memo */
function showOptions(memo) {
  const [isTimed, isActive] = [memo.kind !== "note", memo.state === "active"];
  const remove = () =>
    confirm(t("Delete"), t("“{title}” will be deleted.", { title: memo.title }), () => act(memo, "delete"));
  const options = [
    isTimed && button(t("Snooze for 10 minutes"), () => act(memo, "snooze", "+10m")),
    isTimed && button(t("Snooze for an hour"), () => act(memo, "snooze", "+1h")),
    isTimed && button(t("Snooze for a day"), () => act(memo, "snooze", "+1d")),
    isTimed && button(t("Run now"), () => act(memo, "run")),
    isTimed && isActive && button(t("Pause"), () => act(memo, "pause")),
    isTimed && memo.state === "paused" && button(t("Resume"), () => act(memo, "resume")),
    memo.state !== "done" && button(t("Mark as done"), () => act(memo, "complete")),
    button(t("Delete"), remove, "danger"),
  ];
  const sheet = dialog(memo.title, h("div", { class: "stack", onclick: () => sheet.close() }, ...options));
}

/** @param {Memo} memo */
function memoRow(memo) {
  const kind = { note: t("Note"), reminder: t("Reminder"), job: t("Job"), watcher: t("Watcher") }[memo.kind];
  const marks = [
    badge(kind),
    memo.priority === "high" && badge(t("High priority"), "warn"),
    memo.last_run?.status === "failed" && badge(t("Last run failed"), "bad"),
    ...memo.tags.map((tag) => badge(`#${tag}`)),
  ];
  const timing = (memo.kind !== "note" || memo.state === "done") && note(sentence(memo.timing));
  return row(
    [h("b", { class: memo.state }, memo.title), note(memo.details), timing, h("div", { class: "badges" }, ...marks)],
    memo.kind !== "note" && button(t("Runs"), () => showRuns(memo)),
    button(t("Edit"), () => editMemo(memo)),
    button(t("More"), () => showOptions(memo)),
  );
}

/** @type {import("./index.js").Mount} */
export function mount(root) {
  const list = h("div");
  let offset = 0;
  /** @param {number} to */
  const turn = (to) => {
    offset = to;
    return refresh();
  };
  const search = searchBox(t("Search memos"), () => turn(0));
  async function refresh() {
    const { memos, total } = await call({ memos: { text: search.value.trim() || null, offset, limit: PAGE } });
    const pages = actions(
      offset > 0 && button(t("Previous page"), () => turn(offset - PAGE)),
      offset + PAGE < total && button(t("Next page"), () => turn(offset + PAGE)),
    );
    redraw(
      list,
      rows(
        memos.map(memoRow),
        search.value ? t("Nothing found.") : t("No memos yet. Add one, or ask for a reminder in the chat."),
      ),
      pages,
    );
  }
  root.append(
    h(
      "div",
      { class: "tools" },
      search,
      button(t("New memo"), () => editMemo(), "primary"),
    ),
    list,
  );
  return refresh;
}
