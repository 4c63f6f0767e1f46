// What stays at the top until it is dealt with: safe mode, a wrong clock, and on a new box the offer of backups.

import { call, request } from "./api.js";
import { coalesced, h, redraw } from "./dom.js";
import { on } from "./link.js";
import { actions, button, toast } from "./widgets.js";
import { t, time } from "./words.js";

const MOST_DRIFT_MS = 5 * 60_000;
const OFFER = "offer-backup";

export const offerBackups = () => localStorage.setItem(OFFER, "yes");

const backups = () => import("./settings/backup.js");
export const restoreButton = () => button(t("Restore a backup"), async () => (await backups()).askToRestore(), "quiet");

/** @param {string} text @param {string} kind @param {import("./dom.js").Child[]} buttons */
const banner = (text, kind, ...buttons) => h("div", { class: `banner ${kind}` }, h("p", {}, text), actions(...buttons));

/** @param {boolean} isSetUp whether the first-run steps are behind */
export function banners(isSetUp) {
  const element = h("div", { class: "banners", "aria-live": "polite" });
  let isClockIgnored = false;

  /** @param {object | string} wanted */
  const act = async (wanted) => {
    toast((await request(wanted)).text);
    await refresh();
  };

  /** @param {string} now @param {boolean} canSet */
  function clock(now, canSet) {
    const problem = t(
      "The box's clock says {box}, and this device's {device}. With a wrong clock, secure connections to models fail and reminders come at the wrong time.",
      { box: time(now), device: time(Date.now()) },
    );
    const ignore = () => {
      isClockIgnored = true;
      return refresh();
    };
    return banner(
      canSet ? problem : `${problem} ${t("On the box, run “timedatectl set-ntp true”.")}`,
      "warn",
      button(t("Ignore"), ignore),
      canSet && button(t("Use this device's time"), () => act({ set_time: Math.round(Date.now() / 1000) }), "primary"),
    );
  }

  function offer() {
    const done = () => {
      localStorage.removeItem(OFFER);
      return refresh();
    };
    const setUp = button(t("Back up every night"), async () => (await backups()).askForNightly(done), "primary");
    return banner(t("Memory cards wear out."), "", restoreButton(), button(t("Not now"), done), setUp);
  }

  const refresh = coalesced(async () => {
    const asked = Date.now();
    // A box that does not answer is reported elsewhere.
    const state = await call("condition").catch(() => undefined);
    if (!state) return;
    // The answer was made at some time between asking and now, however long this device has slept.
    const now = Date.parse(state.now);
    const isWrong = now < asked - MOST_DRIFT_MS || now > Date.now() + MOST_DRIFT_MS;
    const leave = button(t("Leave safe mode"), () => act("reload"));
    redraw(
      element,
      state.safe_mode && banner(state.safe_mode, "bad", leave),
      isWrong && !isClockIgnored && clock(state.now, state.can_set_time),
      isSetUp && localStorage.getItem(OFFER) && offer(),
    );
  });

  if (isSetUp) {
    on("connection_ack", refresh);
    on("changed", ({ entity }) => entity === "settings" && refresh());
  } else refresh();
  return element;
}
