// The list of conversations in the menu, and what can be done to the open one.

import { call, request } from "../api.js";
import { coalesced, h, redraw } from "../dom.js";
import { ask, confirm, dialog, field } from "../forms.js";
import { on } from "../link.js";
import { badge, button, complain, iconButton, saveAs, searchBox } from "../widgets.js";
import { t } from "../words.js";

/** @typedef {{id: string, title: string, waiting: boolean, snippet?: string | null}} Listed */

const PAGE = 40;

/** @param {import("./chat.js").Chat} chat @param {string} title */
function showOptions(chat, title) {
  const { conversation } = chat;
  const rename = () =>
    ask(t("Rename"), [field(t("Title"), "title", { value: title, maxlength: 120 })], ({ title }) =>
      request({ rename: { conversation, title } }),
    );
  const save = async () =>
    saveAs(`${title.replace(/[^\p{L}\p{N}]+/gu, "-")}.md`, (await request({ export: { conversation } })).text);
  const remove = () =>
    confirm(t("Delete"), t("“{title}” will be deleted for good. Files, memos and memories stay.", { title }), () =>
      request({ delete_conversation: { conversation } }),
    );
  /** @param {string} label @param {() => unknown} action @param {string} [kind] */
  const option = (label, action, kind) =>
    button(
      label,
      () => {
        sheet.close();
        return action();
      },
      kind,
    );
  const options = [
    option(t("Rename"), rename),
    option(t("Export as Markdown"), save),
    option(t("Compact to a summary"), () => chat.command("/compact")),
    option(t("Delete"), remove, "danger"),
  ];
  const sheet = dialog(title, h("div", { class: "stack" }, ...options));
}

/** @param {import("./chat.js").Chat} chat */
export function conversations(chat) {
  const list = h("ul");
  /** @type {Map<string, string>} */
  const titles = new Map();
  /** @type {Listed[]} */
  let listed = [];
  let limit = PAGE;
  /** The bar's heading, while the chat is shown. @type {HTMLElement | undefined} */
  let heading;

  const title = () => (chat.isStored ? (titles.get(chat.conversation) ?? t("Conversation")) : t("New chat"));
  const options = iconButton("more", t("Options for this conversation"), () => showOptions(chat, title()));
  const load = coalesced(async () => {
    const query = search.value.trim();
    listed = await call(query ? { find_conversations: { query } } : { conversations: { limit } });
    for (const { id, title } of listed) titles.set(id, title);
    draw();
  });
  const search = searchBox(t("Search conversations"), load);

  /** @param {Listed} item @param {boolean} hasUnsent */
  function entry({ id, title, waiting, snippet }, hasUnsent) {
    const isOpen = heading && id === chat.conversation;
    const words = [
      h("span", {}, title),
      waiting && !isOpen && badge(t("Waits for you"), "warn"),
      hasUnsent && !isOpen && badge(t("Not sent"), "bad"),
      snippet && h("small", {}, snippet),
    ];
    return h("li", {}, h("a", { href: `#/chat/${id}`, "aria-current": isOpen && "page" }, ...words));
  }

  function draw() {
    const more = () => {
      limit += PAGE * 4;
      return load();
    };
    const last = search.value.trim()
      ? !listed.length && h("li", { class: "note" }, t("Nothing found."))
      : listed.length === limit && h("li", {}, button(t("Show more"), more, "quiet"));
    const unsent = new Map(
      chat.outbox
        .all()
        .reverse()
        .map(({ conversation, content }) => [conversation, content]),
    );
    const unlisted = [...unsent]
      .filter(([id]) => !listed.some((item) => item.id === id))
      .map(([id, text]) => ({ id, title: text.slice(0, 60), waiting: false }));
    redraw(list, ...[...unlisted, ...listed].map((item) => entry(item, unsent.has(item.id))), last);
    options.hidden = !heading || !chat.isStored;
    chat.mood.hidden = !heading;
    if (heading) heading.textContent = title();
  }

  chat.onMove = draw;
  on("connection_ack", () => load().catch(complain));
  on("changed", ({ entity }) => ["conversation", "all"].includes(entity) && load().catch(complain));

  /** @param {HTMLElement | undefined} element */
  function titleIn(element) {
    heading = element;
    draw();
  }
  return { element: h("div", { class: "conversations" }, search, list), options, titleIn };
}
