// Settings: backups by hand and every night, and restoring one.

import { call, exchange, request } from "../api.js";
import { h } from "../dom.js";
import { ask, dialog, field, LITERAL, submitButton } from "../forms.js";
import { actions, button, note, row, rows, section } from "../widgets.js";
import { t, time } from "../words.js";

/**
 * @typedef {object} Status
 * @property {string | null} last
 * @property {string | null} folder
 * @property {string | null} stick where this box mounts a USB stick
 * @property {number} keep
 * @property {string | null} failure of the last nightly one
 * @property {boolean} is_restoring
 */

/** @returns {Promise<Status>} */
const status = () => call("backup_status");

/** @param {() => void} [done] */
export async function askForNightly(done) {
  const { folder, stick, keep } = await status();
  const hint = stick
    ? t("Plug a USB stick into the box: it appears as {stick}.", { stick })
    : t("A folder on the box, best on another drive. It must be there already.");
  const fields = [
    field(t("Folder"), "folder", { ...LITERAL, required: true, value: folder ?? stick, hint }),
    field(t("Backups to keep"), "keep", { type: "number", min: 1, required: true, value: keep }),
  ];
  ask(t("Nightly backup"), fields, async ({ folder, keep }) => {
    await request({ configure: { backup: { folder: folder.trim(), keep: Number(keep) } } });
    done?.();
  });
}

/** The box does not answer while it restarts. */
async function reloadOnceRestored() {
  while ((await status().catch(() => undefined))?.is_restoring !== false)
    await new Promise((resolve) => setTimeout(resolve, 500));
  history.replaceState(null, "", location.pathname);
  location.reload();
}

export function askToRestore() {
  const warning = t(
    "This replaces the conversations, memos, memories, files and settings on this box with the backup's. Its password and keys stay.",
  );
  const fields = [h("p", {}, warning), field(t("Backup file"), "file", { type: "file", required: true })];
  /** @param {import("../forms.js").Values} values */
  const restore = async ({ file }) => {
    const { text } = await exchange("api/backup", { method: "POST", body: file });
    const onward = button(t("Continue"), reloadOnceRestored, "primary");
    dialog(t("Restored"), h("p", {}, text), actions(onward)).addEventListener("close", reloadOnceRestored);
  };
  ask(t("Restore a backup"), fields, restore, submitButton(t("Restore"), "danger"));
}

/** @type {import("../views/settings.js").Section} */
export async function backup() {
  const { last, folder, keep, failure } = await status();
  const download = () => h("a", { href: "api/backup", download: true }).click();
  const nightly = [
    h("b", {}, t("Nightly backup")),
    note(folder ? t("To {folder}, keeping {keep}", { folder, keep }) : t("Off")),
    failure && h("p", { class: "problem" }, t("The last one failed: {failure}", { failure })),
  ];
  const list = [
    row(
      [h("b", {}, t("Last backup")), note(last ? time(last) : t("Never"))],
      button(t("Restore a backup"), askToRestore),
      button(t("Download a backup"), download, "primary"),
    ),
    row(
      nightly,
      folder && button(t("Switch off"), () => request({ configure: { backup: { folder: null } } })),
      button(t("Set up"), () => askForNightly()),
    ),
  ];
  return section(t("Backup"), rows(list, ""));
}
