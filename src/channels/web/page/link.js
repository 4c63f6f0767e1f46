// The WebSocket: kept open, checked when it falls silent, and opened again when it dies.

import { language } from "./words.js";

const SIGNED_OUT = 1008;

/** Silence is probed after this many milliseconds, and a probe or a new socket gets as long to answer. */
const PATIENCE = { busy: 4000, idle: 30_000, answer: 6000 };

/** @type {WebSocket | undefined} */
let socket;
let isUp = false;
let isBusy = false;
let timer = 0;
let failures = 0;
/** @type {() => string} */
let conversation = () => "";

/** @type {Record<string, ((frame: any) => void)[]>} */
const listeners = {};

/** Beside the box's frames there is `link_down`. @param {string} type @param {(frame: any) => void} listener */
export function on(type, listener) {
  listeners[type] = [...(listeners[type] ?? []), listener];
}

/** @param {{type: string}} frame */
function emit(frame) {
  for (const listener of listeners[frame.type] ?? []) listener(frame);
}

/** @param {() => void} action @param {number} delay */
function schedule(action, delay) {
  clearTimeout(timer);
  timer = setTimeout(action, delay);
}

/** @param {object} frame @returns {boolean} whether there was a socket to write to */
export function send(frame) {
  if (isUp) socket?.send(JSON.stringify(frame));
  return isUp;
}

/** A phone that has slept, or changed networks, has a socket that looks open and is not. */
export function probe() {
  if (send({ type: "ping" })) schedule(drop, PATIENCE.answer);
}

function listen() {
  // A hidden page lets the box sleep, and probes when it is shown.
  schedule(() => document.hidden || probe(), isBusy ? PATIENCE.busy : PATIENCE.idle);
}

/** @param {boolean} busy whether an answer is awaited */
export function expect(busy) {
  const hasChanged = busy !== isBusy;
  isBusy = busy;
  if (isUp && hasChanged) listen();
}

function close() {
  if (socket) socket.onmessage = socket.onclose = null;
  socket?.close();
  isUp = false;
}

function drop() {
  close();
  emit({ type: "link_down" });
  schedule(connect, Math.min(250 * 2 ** failures++, 8000));
}

/** @param {() => string} [wanted] gives the conversation to join, now and after any drop */
export function connect(wanted = conversation) {
  close();
  conversation = wanted;
  const address = new URL(`ws?${new URLSearchParams({ page: "1", language, conversation: wanted() })}`, location.href);
  socket = new WebSocket(address.href.replace(/^http/, "ws"));
  socket.onmessage = ({ data }) => {
    isUp = true;
    failures = 0;
    listen();
    emit(JSON.parse(data));
  };
  socket.onclose = ({ code }) => (code === SIGNED_OUT ? location.reload() : drop());
  schedule(drop, PATIENCE.answer * (1 + Math.min(failures, 4)));
}

function wake() {
  if (!socket || document.hidden) return;
  if (isUp) probe();
  else connect();
}

document.addEventListener("visibilitychange", wake);
addEventListener("online", wake);
