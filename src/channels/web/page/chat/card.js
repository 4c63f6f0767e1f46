// A card that waits for a decision or an answer.

import { h } from "../dom.js";
import { field, form, submitButton } from "../forms.js";
import { icon } from "../icons.js";
import { actions, badge, button } from "../widgets.js";
import { t } from "../words.js";

/**
 * @typedef {object} Card
 * @property {string} card
 * @property {string} risk
 * @property {string} summary
 * @property {string} details
 * @property {string} fingerprint
 * @property {string[] | null} choices
 * @property {string | null} always
 * @property {string | null} secret
 */

/** The box puts a mark before each line that is not its own words, indented inside a plan's step. @param {string} line */
function kindOf(line) {
  const mark = line.replace(/^ {3}(?=[-+@$│ ])/, "")[0];
  return { "+": "added", "-": "removed", "@": "place", $: "quoted", "│": "quoted", " ": "quoted" }[mark] ?? "ours";
}

/** Its first paragraph says whether it can be undone, and the rest what would be done. @param {string} details */
function explain(details) {
  const [terms, ...rest] = details.split("\n\n");
  const lines = rest
    .join("\n\n")
    .split("\n")
    .map((line) => h("span", { class: kindOf(line) }, `${line}\n`));
  return [
    rest.length > 0 && h("div", { class: "details", tabindex: 0, role: "group", "aria-label": t("Details") }, ...lines),
    h("p", { class: "note" }, terms),
  ];
}

/** @param {Card} card @param {(frame: object) => void} send */
function approval({ card, fingerprint, details, always, secret }, send) {
  const password = secret && field(secret, "secret", { type: "password", autocomplete: "off" });
  /** @param {boolean} approve @param {boolean} [always] */
  const decide = (approve, always) => {
    const secret = (password && approve && password.querySelector("input")?.value) || undefined;
    send({ type: "decide", card, fingerprint, approve, always, secret });
  };
  const buttons = actions(
    button(t("Reject"), () => decide(false)),
    always && button(t("Always"), () => decide(true, true)),
    button(t("Approve"), () => decide(true), "primary"),
  );
  return [...explain(details), password, buttons];
}

/** @param {Card} card @param {(frame: object) => void} send */
function question({ card, details, choices }, send) {
  /** @param {string} text */
  const answer = (text) => send({ type: "answer", card, text });
  const own = form(
    [field(t("Your answer"), "text", { required: true, autocomplete: "off" })],
    [submitButton(t("Answer"))],
    ({ text }) => answer(text),
  );
  const offered = (choices ?? []).map((choice) => button(choice, () => answer(choice)));
  return [
    h("p", { class: "question" }, details),
    offered.length > 0 && h("div", { class: "choices" }, ...offered),
    own,
  ];
}

/** @param {Card} card @param {(frame: object) => void} send */
export function openCard(card, send) {
  const risk = card.risk === "high" && badge(t("High risk"), "warn");
  const heading = h("h2", {}, !card.choices && icon("warning"), h("span", {}, card.summary), risk);
  return h(
    "div",
    { class: "card", role: "group", "aria-label": card.summary },
    heading,
    ...(card.choices ? question : approval)(card, send),
  );
}
