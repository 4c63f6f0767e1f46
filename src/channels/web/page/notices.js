// Reminders and results of jobs. The box forgets one on delivery, so it is kept here until it is dismissed.

import { request } from "./api.js";
import { h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { on } from "./link.js";
import { Markdown } from "./markdown.js";
import { Shelf } from "./shelf.js";
import { actions, button, toast } from "./widgets.js";
import { t } from "./words.js";

/** @typedef {{id: string, memo: string, kind: string | null, content: string, blocks?: import("./markdown.js").Tree[], at: number}} Notice */

/** @type {Shelf<Notice>} */
const kept = new Shelf("notice");

export function notices() {
  const element = h("div", {
    class: "notices",
    role: "region",
    "aria-label": t("Notifications"),
    "aria-live": "polite",
  });
  /** @param {Notice} notice */
  const dismiss = (notice) => {
    kept.remove(notice.id);
    draw();
  };
  /** @param {Notice} notice */
  const snooze = async (notice) => {
    toast((await request({ memo: { action: "snooze", id: notice.memo, at: "+10m" } })).text);
    dismiss(notice);
  };
  /** @param {Notice} notice */
  const show = (notice) => {
    const buttons = [
      notice.kind === "reminder" && button(t("Again in 10 minutes"), () => snooze(notice)),
      button(t("Dismiss"), () => dismiss(notice), "primary"),
    ];
    return h(
      "div",
      { class: "notice" },
      icon("bell"),
      new Markdown().add(notice.blocks ?? [notice.content]).element,
      actions(...buttons),
    );
  };
  function draw() {
    const all = kept.all();
    redraw(element, ...all.map(show));
    document.title = all.length ? `(${all.length}) aibox` : "aibox";
  }
  on("notification", ({ id, memo, kind, content, blocks }) => {
    kept.put({ id: `${memo}-${id}`, memo, kind, content, blocks, at: Date.now() });
    draw();
  });
  addEventListener("storage", ({ key }) => kept.holds(key) && draw());
  draw();
  return element;
}
