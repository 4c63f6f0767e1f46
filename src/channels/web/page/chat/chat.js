// Ties the chat to the box: which conversation is open, what is sent, and where each frame goes.

import { h } from "../dom.js";
import { confirm } from "../forms.js";
import { connect, expect, on, send } from "../link.js";
import { button, toast } from "../widgets.js";
import { t } from "../words.js";
import { Composer } from "./composer.js";
import { Outbox } from "./outbox.js";
import { Transcript } from "./transcript.js";

export class Chat {
  /** A new one has a name of our own until the box has given it one, so that unsent messages can be found again. */
  conversation = "";
  /** Whether it has a message, and so a place in the list. */
  isStored = false;
  /** Called when either of those changes, or what is unsent. */
  onMove = () => {};
  mood = h("span", { class: "badge mood" });
  #hasConnected = false;
  /** The id of the message that is being answered. @type {string | undefined} */
  #turn;
  /** An interrupt that the box has not acknowledged. @type {object | undefined} */
  #stopWanted;
  #lastCommand = "";

  /** @param {boolean} hasFiles */
  constructor(hasFiles) {
    this.composer = new Composer({ send: (text) => this.#send(text), stop: () => this.#stop(), hasFiles });
    this.outbox = new Outbox((text) => this.composer.takeBack(text));
    this.outbox.onChange = () => this.onMove();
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
    const isBlank = !this.isStored && !this.outbox.mine().length;
    this.composer.focus();
    if (this.#hasConnected && wanted === this.conversation) return;
    this.#clear();
    if (this.#hasConnected && !wanted && isBlank) return;
    this.#hasConnected = true;
    this.#enter(wanted || `new-${Date.now()}`, Boolean(wanted));
    this.outbox.show(this.conversation);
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
    if (/^\/clear\s*$/i.test(text)) {
      confirm(t("Delete"), t("This conversation will be deleted for good."), () => this.command(text));
      return true;
    }
    return /^\/[\w-]+(\s|$)/.test(text) ? this.command(text) : this.#post(text);
  }

  /** @param {string} text */
  #post(text) {
    this.outbox.add(text);
    this.transcript.scroller.follow();
    expect(true);
    return true;
  }

  /** It does not wait for the box, which may be the very thing that is stuck. */
  #stop() {
    this.#stopWanted = { type: "interrupt", id: this.#turn };
    send(this.#stopWanted);
    this.#setRunning(false);
    this.composer.focus();
  }

  /** @param {boolean} isRunning @param {boolean} [isWorking] false while it waits for a person */
  #setRunning(isRunning, isWorking = isRunning) {
    this.composer.stop.hidden = !isRunning;
    this.element.classList.toggle("running", isWorking);
    expect(isWorking || Boolean(this.#stopWanted));
  }

  /** If `change` takes away the button that was pressed, the keyboard goes on in the composer. @param {() => void} change */
  #keepingFocus(change) {
    const focused = document.activeElement;
    change();
    if (!focused?.isConnected) this.composer.focus();
  }

  #clear() {
    this.transcript.clear();
    this.transcript.scroller.follow();
    this.mood.textContent = "";
    this.#stopWanted = undefined;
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
      if (this.#stopWanted) send(this.#stopWanted);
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
      this.#turn = frame.entries.findLast(
        (/** @type {import("./entries.js").Entry} */ entry) => entry.id && !entry.queued,
      )?.id;
      this.#setRunning(frame.running);
      if (!this.isStored && frame.entries.length) this.#enter(this.conversation, true);
    });
    on("accepted", ({ id, text }) => {
      this.outbox.remove(id);
      // With no text it is a repeat, which is on the screen already.
      if (text) this.transcript.queue(id, text);
      if (!this.isStored) this.#enter(this.conversation, true);
    });
    on("interrupt_ack", () => {
      this.#stopWanted = undefined;
    });
  }

  #followTurns() {
    const { transcript } = this;
    on("turn_started", ({ id }) => {
      this.#turn = id;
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
      this.#keepingFocus(() => transcript.closeCard(card, outcome));
      this.#setRunning(true);
    });
    on("undone", ({ undo }) => this.#keepingFocus(() => transcript.undone(undo)));
    on("emotion", ({ mood }) => {
      this.mood.textContent = mood;
    });
    on("info", ({ content }) => transcript.remark(content, "info"));
    on("command_result", ({ content }) => transcript.remark(content, "result"));
    on("complete", (frame) => this.#end(frame));
    on("error", (frame) => {
      if (frame.receipt) return this.#end(frame);
      if (frame.id) return this.outbox.refuse(frame.id, frame.content);
      transcript.remark(frame.content, "error");
      if (frame.code === "unknown_command") this.#offerAsMessage(this.#lastCommand);
    });
  }

  /** @param {string} text */
  #offerAsMessage(text) {
    const post = () => {
      offer.remove();
      if (this.composer.input.value === text) this.composer.clear();
      this.#post(text);
    };
    const offer = button(t("Send it as a message"), post, "small");
    this.composer.takeBack(text);
    this.transcript.append(offer);
  }

  /** @param {Parameters<Transcript["endTurn"]>[0]} ending */
  #end(ending) {
    this.transcript.endTurn(ending);
    this.#setRunning(false);
  }
}
