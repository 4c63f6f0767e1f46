// Draws the conversation. Everything goes in as text, never as markup.

/**
 * @typedef {object} Card
 * @property {string} card
 * @property {string} summary
 * @property {string} details
 * @property {string} fingerprint
 * @property {string[] | null} choices
 * @property {string | null} always
 * @property {string | null} secret
 */

const log = /** @type {HTMLElement} */ (document.getElementById("log"));

/** The element that each stream of deltas, call or card is drawn in. @type {Map<string, HTMLElement>} */
const open = new Map();

/** @param {string} tag @param {string} text @param {string} [kind] */
function element(tag, text, kind = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className: kind });
}

/** @param {string} label @param {() => void} action */
export function button(label, action) {
  return Object.assign(element("button", label), { onclick: action });
}

/** Follows the bottom only if the reader is there. @param {() => void} change */
function draw(change) {
  const atBottom = log.scrollHeight - log.scrollTop - log.clientHeight < 80;
  change();
  if (atBottom) log.scrollTop = log.scrollHeight;
}

export function clear() {
  log.replaceChildren();
  open.clear();
}

/** @param {string} kind @param {string} text */
export function add(kind, text) {
  const entry = element("div", text, kind);
  draw(() => log.append(entry));
  return entry;
}

/** @param {string} key @param {string} kind @param {string} title @returns {HTMLElement} where its body goes */
export function addFolded(key, kind, title) {
  const [entry, body] = [element("details", "", kind), element("pre", "")];
  entry.append(element("summary", title), body);
  open.set(key, body);
  draw(() => log.append(entry));
  return body;
}

/** @param {string} key @param {string} text @param {() => HTMLElement} [begin] */
export function extend(key, text, begin) {
  const target = open.get(key) ?? begin?.();
  if (!target) return;
  open.set(key, target);
  draw(() => target.append(text));
}

/** Ends a stream. @param {string} key */
export function close(key) {
  const target = open.get(key);
  open.delete(key);
  return target;
}

/** @param {Card} card @param {(frame: object) => void} send */
export function addCard({ card, summary, details, fingerprint, choices, always, secret }, send) {
  const password = Object.assign(document.createElement("input"), { type: "password", placeholder: secret, ariaLabel: secret });
  /** @param {boolean} approve @param {boolean} [forGood] */
  const decide = (approve, forGood) => () =>
    send({ type: "decide", card, fingerprint, approve, always: forGood, secret: password.value || undefined });
  /** @param {string} text */
  const answer = (text) => send({ type: "answer", card, text });
  const controls = element("div", "");
  if (choices) {
    const input = Object.assign(document.createElement("input"), { ariaLabel: "Your answer" });
    controls.append(...choices.map((choice) => button(choice, () => answer(choice))));
    controls.append(input, button("Answer", () => answer(input.value)));
  } else {
    if (secret) controls.append(password);
    controls.append(button("Approve", decide(true)), button("Reject", decide(false)));
    if (always) controls.append(button("Always", decide(true, true)));
  }
  const entry = element("div", "", "card");
  entry.append(element("strong", summary), element("pre", details), controls);
  open.set(card, controls);
  draw(() => log.append(entry));
}
