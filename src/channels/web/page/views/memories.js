// What the agent remembers.

import { call, request } from "../api.js";
import { h, redraw } from "../dom.js";
import { ask, confirm, field, splitAtCommas } from "../forms.js";
import { badge, button, note, row, rows, searchBox } from "../widgets.js";
import { t, time } from "../words.js";

/** @typedef {{memory_id: string, content: string, topic?: string, tags: string[], importance: number, updated_at: string, flagged?: boolean}} Memory */

const MOST = 100;

/** @param {Memory} [memory] */
function edit(memory) {
  const fields = [
    field(t("What to remember"), "content", { value: memory?.content, rows: 5, required: true }),
    field(t("Topic"), "topic", { value: memory?.topic }),
    field(t("Tags"), "tags", { value: memory?.tags.join(", ") }),
    field(t("Importance, from 1 to 10"), "importance", {
      value: memory?.importance ?? 5,
      type: "number",
      min: 1,
      max: 10,
      required: true,
    }),
  ];
  ask(memory ? t("Edit the memory") : t("New memory"), fields, ({ content, topic, tags, importance }) =>
    request({
      memory: {
        action: memory ? "update" : "save",
        id: memory?.memory_id,
        content,
        topic,
        tags: splitAtCommas(tags),
        importance: Number(importance),
      },
    }),
  );
}

/** @param {Memory} memory */
function memoryRow(memory) {
  const { memory_id: id, content, topic, tags, flagged } = memory;
  const remove = () =>
    confirm(t("Delete"), t("“{title}” will be deleted.", { title: content.slice(0, 80) }), () =>
      request({ memory: { action: "delete", id } }),
    );
  const marks = [
    flagged && badge(t("Unconfirmed"), "warn"),
    topic && badge(topic),
    ...tags.map((tag) => badge(`#${tag}`)),
    h("span", { class: "note" }, time(memory.updated_at, { dateStyle: "medium" })),
  ];
  return row(
    [
      h("p", { class: "excerpt" }, content),
      flagged && note(t("It was saved after reading outside content, and is not recalled until you confirm it.")),
      h("div", { class: "badges" }, ...marks),
    ],
    flagged && button(t("Confirm"), () => request({ confirm: { id } })),
    button(t("Edit"), () => edit(memory)),
    button(t("Delete"), remove),
  );
}

/** @type {import("./index.js").Mount} */
export function mount(root) {
  const list = h("div");
  const search = searchBox(t("Search memories"), refresh);
  async function refresh() {
    const query = search.value.trim();
    const memories = await call({ search_memories: { query, limit: MOST } });
    const whenEmpty = query
      ? t("Nothing found.")
      : t("Nothing is remembered yet. Tell the agent something worth keeping.");
    redraw(
      list,
      rows(memories.map(memoryRow), whenEmpty),
      memories.length === MOST && note(t("These are the first {count}. Search to find others.", { count: MOST })),
    );
  }
  root.append(
    h(
      "div",
      { class: "tools" },
      search,
      button(t("New memory"), () => edit(), "primary"),
    ),
    list,
  );
  return refresh;
}
