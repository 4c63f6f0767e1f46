// Follows the bottom of the chat while the reader is there, and leaves them alone once they scroll up.

import { h } from "../dom.js";
import { iconButton } from "../widgets.js";
import { t } from "../words.js";

const NEAR = 24;

/** @param {HTMLElement} content */
export function scroller(content) {
  const element = h(
    "div",
    { class: "scroller", tabindex: 0, role: "region", "aria-label": t("Conversation") },
    content,
  );
  const jump = iconButton("down", t("Go to the end"), follow);
  jump.classList.add("jump");
  let isFollowing = true;
  let lastTop = 0;

  /** Growth also moves the bottom away, so only a move upwards counts as leaving. */
  function look() {
    const isNear = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR;
    isFollowing = isNear || (isFollowing && element.scrollTop >= lastTop);
    lastTop = element.scrollTop;
    jump.hidden = isFollowing;
  }

  function follow() {
    isFollowing = jump.hidden = true;
    element.scrollTop = element.scrollHeight;
    lastTop = element.scrollTop;
  }

  element.addEventListener("scroll", look, { passive: true });
  const observer = new ResizeObserver(() => {
    look();
    if (isFollowing) follow();
  });
  observer.observe(content);
  observer.observe(element);
  follow();

  /** Keeps the reader's place while `change` adds above it. @param {() => void} change */
  function holding(change) {
    const fromEnd = element.scrollHeight - element.scrollTop;
    change();
    element.scrollTop = element.scrollHeight - fromEnd;
  }

  /** Keeps the reader's place while `change` draws the same things afresh. @param {() => void} change */
  function keeping(change) {
    const top = element.scrollTop;
    change();
    if (isFollowing) follow();
    else element.scrollTop = top;
  }
  return { element, jump, follow, holding, keeping };
}
