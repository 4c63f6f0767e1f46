// Connects the page to the box. The address's fragment names the conversation.

import * as view from "./view.js";

/**
 * @typedef {object} Fields
 * @property {string} type
 * @property {string} conversation
 * @property {string} content
 * @property {string} id
 * @property {string} code
 * @property {string} text
 * @property {string} call
 * @property {string} outcome
 * @property {string} mood
 * @property {boolean} ok
 * @property {boolean} running
 * @property {{role: string, text: string}[]} entries
 * @property {{summary: string, undo: string | null}} [receipt]
 * @typedef {Fields & view.Card} Frame
 */

const UNAUTHORISED = 1008;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const input = /** @type {HTMLTextAreaElement} */ (byId("text"));

/** Messages that the box has not acknowledged, sent again after a reconnect. @type {Map<string, string>} */
const unacknowledged = new Map();
/** @type {WebSocket} */
let socket;
let lastCommand = "";

/** @param {object} frame */
function send(frame) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
}

/** @param {boolean} running */
function setRunning(running) {
  byId("stop").hidden = !running;
}

/** @param {Frame} frame */
function enter({ conversation }) {
  history.replaceState(null, "", `#${conversation}`);
  view.clear();
  setRunning(false);
}

function endReply() {
  view.close("reasoning");
  return view.close("answer");
}

/** @param {Frame} frame */
function showReceipt({ receipt }) {
  if (!receipt) return;
  setRunning(false);
  const line = view.add("receipt", receipt.summary);
  if (receipt.undo) line.append(view.button("Undo", () => send({ type: "command", command: `/undo ${receipt.undo}` })));
}

/** Refused text goes back into the box that it was typed in. @param {string | undefined} text */
function takeBack(text) {
  if (text) input.value = [text, input.value].filter(Boolean).join("\n");
}

/** @type {Record<string, (frame: Frame) => void>} */
const handlers = {
  connection_ack(frame) {
    enter(frame);
    byId("status").textContent = "";
    for (const [id, content] of unacknowledged) send({ type: "message", id, content });
  },
  dialogue_reset: enter,
  history({ entries, running }) {
    view.clear();
    for (const { role, text } of entries) view.add(role, text);
    setRunning(running);
  },
  accepted({ id, text }) {
    unacknowledged.delete(id);
    if (!text) return;
    view.add("user", text);
    setRunning(true);
  },
  chunk({ content }) {
    setRunning(true);
    view.extend("answer", content, () => view.add("assistant", ""));
  },
  reasoning: ({ content }) => view.extend("reasoning", content, () => view.addFolded("reasoning", "reasoning", "Thinking")),
  tool_started({ call, summary }) {
    endReply();
    setRunning(true);
    view.addFolded(call, "tool", summary);
  },
  line: ({ call, content }) => view.extend(call, content),
  tool_finished: ({ call, ok }) => view.close(call)?.parentElement?.classList.toggle("failed", !ok),
  card(frame) {
    endReply();
    view.addCard(frame, send);
  },
  card_closed: ({ card, outcome }) => view.close(card)?.replaceChildren(outcome),
  emotion({ mood }) {
    byId("status").textContent = mood;
  },
  complete(frame) {
    (endReply() ?? view.add("assistant", "")).textContent = frame.content;
    showReceipt(frame);
  },
  error(frame) {
    if (frame.receipt) endReply();
    takeBack(frame.code === "unknown_command" ? lastCommand : unacknowledged.get(frame.id));
    unacknowledged.delete(frame.id);
    view.add("error", frame.content);
    showReceipt(frame);
  },
};

/** @param {number} delay before the next attempt, in milliseconds */
function connect(delay) {
  const address = new URL("ws", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  address.searchParams.set("conversation", location.hash.slice(1));
  socket = new WebSocket(address);
  let next = delay;
  socket.onmessage = ({ data }) => {
    /** @type {Frame} */
    const frame = JSON.parse(data);
    next = 500;
    if (handlers[frame.type]) handlers[frame.type]?.(frame);
    else if (frame.content) view.add(frame.type, frame.content);
  };
  socket.onclose = ({ code }) => {
    byId("status").textContent = code === UNAUTHORISED ? "Signed out: run `aibox pair` for a link" : "Reconnecting…";
    if (code !== UNAUTHORISED) setTimeout(() => connect(Math.min(next * 2, 10_000)), next);
  };
}

function submit() {
  const content = input.value.trim();
  if (!content) return;
  const isCommand = /^\/\w+(\s|$)/.test(content);
  if (isCommand && socket.readyState !== WebSocket.OPEN) return;
  input.value = "";
  if (isCommand) {
    lastCommand = content;
    return send({ type: "command", command: content });
  }
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  unacknowledged.set(id, content);
  send({ type: "message", id, content });
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  submit();
};
input.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submit();
};
byId("stop").onclick = () => send({ type: "interrupt" });
byId("new").onclick = () => send({ type: "command", command: "/new" });
window.onhashchange = () => socket.close();
connect(500);
