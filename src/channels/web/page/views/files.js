// The workspace.

import { call, upload } from "../api.js";
import { h, redraw } from "../dom.js";
import { icon } from "../icons.js";
import { button, complain, note, rows, toast } from "../widgets.js";
import { bytes, t, time } from "../words.js";

/** @typedef {{name: string, is_folder: boolean, size: number, modified: string}} Entry */

/** @param {string[]} path */
const address = (path) => ["#/files", ...path.map(encodeURIComponent)].join("/");

/** @param {string[]} folder @param {Entry} entry */
function entryRow(folder, { name, is_folder, size, modified }) {
  const path = [...folder, name];
  const target = is_folder
    ? { href: address(path) }
    : { href: `api/file?${new URLSearchParams({ path: path.join("/") })}`, download: name };
  const about = h(
    "span",
    { class: "about" },
    h("b", {}, name),
    h("span", { class: "note" }, is_folder ? time(modified) : `${bytes(size)} · ${time(modified)}`),
  );
  return h(
    "li",
    { class: "linked" },
    h("a", target, icon(is_folder ? "folder" : "file"), about, !is_folder && icon("down")),
  );
}

/** @type {import("./index.js").Mount} */
export function mount(root, { path }) {
  const list = h("div");
  const trail = [t("Workspace"), ...path].map((name, depth) => h("a", { href: address(path.slice(0, depth)) }, name));
  const send = async () => {
    for (const file of [...(picker.files ?? [])]) toast(t("Uploaded {path}", { path: await upload(file) }));
    picker.value = "";
  };
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => send().catch(complain) });
  root.append(
    h(
      "div",
      { class: "tools" },
      h("div", { class: "trail" }, ...trail),
      picker,
      button(t("Upload to the inbox"), () => picker.click()),
    ),
    list,
  );
  return async () => {
    /** @type {{entries: Entry[], count: number}} */
    const { entries, count } = await call({ files: { path: path.join("/") } });
    const cut = entries.length < count && note(t("{shown} of {count} are shown.", { shown: entries.length, count }));
    redraw(
      list,
      rows(
        entries.map((entry) => entryRow(path, entry)),
        t("This folder is empty."),
      ),
      cut,
    );
  };
}
