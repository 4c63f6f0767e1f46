// Settings: the devices that are signed in, and the ways to sign in another.

import { call, request } from "../api.js";
import { h, svg } from "../dom.js";
import { ask, confirm, dialog, field } from "../forms.js";
import { actions, badge, button, copyButton, note, row, rows, section, toast } from "../widgets.js";
import { t, time } from "../words.js";

/** @typedef {{id: string, browser: string, address: string, since: string, this: boolean}} Device */

const SYSTEMS = ["iPhone", "iPad", "Android", "Windows", "Mac", "CrOS", "Linux"];
const BROWSERS = [
  ["Edg", "Edge"],
  ["Firefox", "Firefox"],
  ["FxiOS", "Firefox"],
  ["Chrome", "Chrome"],
  ["CriOS", "Chrome"],
  ["Safari", "Safari"],
];

/** @param {string} agent */
function nameOf(agent) {
  const parts = [BROWSERS.find(([mark]) => agent.includes(mark))?.[1], SYSTEMS.find((mark) => agent.includes(mark))];
  return parts.filter(Boolean).join(" · ") || agent || t("Unknown device");
}

/** @param {string[]} lines of `0` and `1` */
function qrCode(lines) {
  const d = lines.flatMap((line, y) => [...line].map((cell, x) => (cell === "1" ? `M${x} ${y}h1v1h-1z` : ""))).join("");
  const viewBox = `-4 -4 ${lines.length + 8} ${lines.length + 8}`;
  return svg("svg", { viewBox, class: "qr", role: "img", "aria-label": t("QR code") }, svg("path", { d }));
}

async function pair() {
  const { link, qr } = await call({ pair: { address: location.origin + location.pathname } });
  const how = note(t("Scan this with the other device, or open the link there. It works once, within ten minutes."));
  dialog(
    t("Add a device"),
    how,
    qrCode(qr),
    h(
      "div",
      { class: "link" },
      h("code", {}, link),
      copyButton(() => link),
    ),
  );
}

function changePassword() {
  const secret = { type: "password", required: true };
  const fields = [
    field(t("Current password"), "old", { ...secret, autocomplete: "current-password" }),
    field(t("New password"), "new", {
      ...secret,
      autocomplete: "new-password",
      minlength: 8,
      hint: t("Every other device will be signed out."),
    }),
  ];
  ask(t("Change the password"), fields, async (values) => toast((await request({ change_password: values })).text));
}

/** @param {Device} device */
function deviceRow(device) {
  const name = nameOf(device.browser);
  const signOut = () =>
    confirm(t("Sign out"), t("{name} will need the password or a new code to sign in again.", { name }), () =>
      request({ sign_out: { device: device.id } }),
    );
  const since = t("Signed in {time}, from {address}", { time: time(device.since), address: device.address });
  return row(
    [h("b", {}, name, " ", device.this && badge(t("This device"), "good")), note(since)],
    button(t("Sign out"), signOut),
  );
}

/** @type {import("../views/settings.js").Section} */
export async function devices() {
  const list = rows((await call("devices")).map(deviceRow), t("No device is signed in."));
  return section(
    t("Devices"),
    list,
    actions(button(t("Change the password"), changePassword), button(t("Add a device"), pair, "primary")),
  );
}
