// Ties the chat to the box: which conversation is open, what is sent, and where each frame goes.

import { h } from "../dom.js";
import { connect, expect, on, send } from "../link.js";
import { toast } from "../widgets.js";
import { t } from "../words.js";
import { Composer } from "./composer.js";
import { Outbox } from "./outbox.js";
import { Transcript } from "./transcript.js";

export class Chat {
  /** Empty until the box has named a new one. */
  conversation = "";
  /** Whether it has a message, and so a place in the list. */
  isStored = false;
  /** Called when either of those changes. */
  onMove = () => {};
  mood = h("span", { class: "badge mood" });
  #hasConnected = false;
  #isStopWanted = false;
  #lastCommand = "";

  /** @param {boolean} hasFiles */
  constructor(hasFiles) {
    this.composer = new Composer({ send: (text) => this.#send(text), stop: () => this.#stop(), hasFiles });
    this.outbox = new Outbox((text) => this.composer.takeBack(text));
    this.transcript = new Transcript(this.outbox.element, (id) => this.command(`/undo ${id}`));
    const { element, jump } = this.transcript.scroller;
    this.element = h("div", { class: "chat" }, element, h("div", { class: "foot" }, jump, this.composer.element));
    if (hasFiles) this.composer.attachments.listenAt(this.element);
    this.#followConversation();
    this.#followTurns();
  }

  /** @param {string} id empty for a new one */
  open(id) {
    const wanted = id || (this.#hasConnected ? "" : this.outbox.firstConversation());
    const isOpen = this.#hasConnected && (wanted ? wanted === this.conversation : !this.isStored);
    this.composer.focus();
    if (isOpen) return;
    this.#hasConnected = true;
    this.#clear();
    this.#enter(wanted, Boolean(wanted));
    this.outbox.show(wanted);
    connect(() => this.conversation);
  }

  /** The views hear of changes, and reminders arrive, through the chat's socket. */
  stayConnected() {
    if (!this.#hasConnected) this.open("");
  }

  /** @param {string} command @returns {boolean} whether it could be sent */
  command(command) {
    this.#lastCommand = command;
    this.transcript.scroller.follow();
    return this.#sendNow({ type: "command", command });
  }

  /** @param {object} frame */
  #sendNow(frame) {
    const isSent = send(frame);
    if (!isSent) toast(t("The box is out of reach. Try again in a moment."), true);
    return isSent;
  }

  /** @param {string} text */
  #send(text) {
    if (/^\/[\w-]+(\s|$)/.test(text)) return this.command(text);
    this.outbox.add(text);
    this.transcript.scroller.follow();
    expect(true);
    return true;
  }

  /** It does not wait for the box, which may be the very thing that is stuck. */
  #stop() {
    this.#isStopWanted = true;
    send({ type: "interrupt" });
    this.#setRunning(false);
    this.composer.focus();
  }

  /** @param {boolean} isRunning @param {boolean} [isWorking] false while it waits for a person */
  #setRunning(isRunning, isWorking = isRunning) {
    this.composer.stop.hidden = !isRunning;
    this.element.classList.toggle("running", isWorking);
    expect(isWorking || this.#isStopWanted);
  }

  #clear() {
    this.transcript.clear();
    this.transcript.scroller.follow();
    this.mood.textContent = "";
    this.#isStopWanted = false;
    this.#setRunning(false);
  }

  /** @param {string} conversation @param {boolean} isStored */
  #enter(conversation, isStored) {
    this.conversation = conversation;
    this.isStored = isStored;
    if (!this.element.hidden) history.replaceState(null, "", isStored ? `#/chat/${conversation}` : "#/chat");
    this.onMove();
  }

  #followConversation() {
    on("connection_ack", ({ conversation }) => {
      if (conversation !== this.conversation) {
        if (this.isStored && !this.outbox.mine().length) toast(t("That conversation is gone, so this is a new one."));
        this.#clear();
        this.#enter(conversation, false);
      }
      if (this.#isStopWanted) send({ type: "interrupt" });
      this.outbox.joined(conversation);
    });
    on("dialogue_reset", ({ conversation }) => {
      this.#clear();
      this.#enter(conversation, false);
      this.outbox.joined(conversation);
    });
    on("history", (frame) => {
      this.transcript.scroller.keeping(() => this.transcript.showPast(this.conversation, frame));
      const known = new Set(frame.entries.map((/** @type {{id?: string}} */ entry) => entry.id));
      for (const { id } of this.outbox.mine()) if (known.has(id)) this.outbox.remove(id);
      this.#setRunning(frame.running && !this.#isStopWanted);
      if (!this.isStored && frame.entries.length) this.#enter(this.conversation, true);
    });
    on("accepted", ({ id, text }) => {
      this.outbox.remove(id);
      // With no text it is a repeat, which is on the screen already.
      if (text) this.transcript.queue(id, text);
      if (!this.isStored) this.#enter(this.conversation, true);
    });
    on("interrupt_ack", () => {
      this.#isStopWanted = false;
    });
  }

  #followTurns() {
    const { transcript } = this;
    on("turn_started", ({ id }) => {
      transcript.begin(id);
      this.#setRunning(true);
    });
    on("reasoning", ({ content }) => transcript.think(content));
    on("blocks", ({ finished, open }) => transcript.write(finished, open));
    on("tool_started", ({ call, summary }) => transcript.startCall(call, summary));
    on("line", ({ call, content }) => transcript.output(call, content));
    on("tool_finished", ({ call, ok, result }) => transcript.finishCall(call, ok, result));
    on("card", (card) => {
      transcript.showCard(card, (frame) => this.#sendNow(frame) && expect(true));
      this.#setRunning(true, false);
    });
    on("card_closed", ({ card, outcome }) => {
      transcript.closeCard(card, outcome);
      this.#setRunning(true);
    });
    on("emotion", ({ mood }) => {
      this.mood.textContent = mood;
    });
    on("info", ({ content }) => transcript.remark(content, "info"));
    on("command_result", ({ content }) => transcript.remark(content, "result"));
    on("complete", (frame) => this.#end(frame));
    on("error", (frame) => {
      if (frame.receipt) return this.#end(frame);
      if (frame.id) return this.outbox.refuse(frame.id, frame.content);
      if (frame.code === "unknown_command") this.composer.takeBack(this.#lastCommand);
      transcript.remark(frame.content, "error");
    });
  }

  /** @param {Parameters<Transcript["endTurn"]>[0]} ending */
  #end(ending) {
    this.transcript.endTurn(ending);
    this.#setRunning(false);
  }
}
