import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { assertAccessible, Box, press, scenario, see } from "./rig.js";

const scratch = mkdtempSync(join(tmpdir(), "aibox-recovery-"));
after(() => rmSync(scratch, { recursive: true }));

async function claim(box, size) {
  const page = await box.open(size);
  await page.getByLabel("Password").fill("another password");
  await page.getByLabel("The same again").fill("another password");
  await press(page, "Claim this box");
  return page;
}

scenario(
  "a downloaded backup is restored at another box's first run",
  { sizes: ["phone"], fresh: true },
  async (box, size) => {
    const archive = join(scratch, "backup.tar.gz");
    const old = await Box.start();
    try {
      await old.run("memory", "save", "The boat is called Tern");
      writeFileSync(join(old.home, "keys.env"), "NAS_TOKEN=nas-0123456789\n");
      const page = await old.open(size, "#/settings");
      await see(page, "Never");
      const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download a backup")]);
      assert.match(download.suggestedFilename(), /^aibox-[\d-]+\.tar\.gz$/);
      await download.saveAs(archive);
      await page.getByText("Never", { exact: true }).waitFor({ state: "detached" });
      for (const method of ["GET", "POST"])
        assert.equal((await fetch(`http://127.0.0.1:${old.port}/api/backup`, { method })).status, 401);
    } finally {
      await old.close();
    }

    const page = await claim(box, size);
    await press(page, "Restore a backup");
    const cut = { name: "cut.tar.gz", mimeType: "application/gzip", buffer: readFileSync(archive).subarray(0, -9) };
    await page.getByLabel("Backup file").setInputFiles(cut);
    await press(page, "Restore");
    await see(page, "The backup is damaged");
    box.expectErrors(/status of 422/);
    await assertAccessible(page);

    const restarted = once(box.daemon.stdout, "data");
    await page.getByLabel("Backup file").setInputFiles(archive);
    await press(page, "Restore");
    await see(page, "in keys.env: NAS_TOKEN");
    box.port = Number(/:(\d+)\//.exec((await restarted)[0])[1]);
    box.network.cut();
    await press(page, "Continue");
    await see(page, "What can I do for you?");
    assert.match(await box.run("memory", "search", "boat"), /Tern/);
    await box.post("api/login", { password: "another password" });
  },
);

scenario("a new box offers nightly backups, and settings say how they go", { fresh: true }, async (box, size) => {
  const folder = join(mkdtempSync(join(scratch, "drive")), "backups");
  const page = await claim(box, size);
  await press(page, "Skip for now");
  await see(page, "Memory cards wear out");
  await assertAccessible(page);
  await press(page, "Back up every night");
  await page.getByRole("textbox", { name: "Folder" }).fill(folder);
  await press(page, "Save");
  await page.getByText("Memory cards wear out").waitFor({ state: "detached" });

  await page.goto(`${box.url}#/settings`);
  await see(page, "no drive is plugged in");
  await assertAccessible(page);
  mkdirSync(folder);
  await press(page, "Set up");
  await press(page, "Save");
  await page.getByText("Never", { exact: true }).waitFor({ state: "detached" });
  assert.equal(readdirSync(folder).length, 1);
  await press(page, "Switch off");
  await page.getByText("Off", { exact: true }).waitFor();
});

scenario("safe mode says why, until the config is mended", { sizes: ["phone"] }, async (box, size) => {
  const path = join(box.home, "config.json");
  const good = readFileSync(path);
  box.daemon.kill();
  await once(box.daemon, "exit");
  writeFileSync(path, '{"timezone": 5}');
  await box.serve();
  const page = await box.open(size);
  await see(page, "Safe mode: config.json, line 1, `timezone`");
  await assertAccessible(page);
  writeFileSync(path, good);
  await press(page, "Leave safe mode");
  await page.locator(".banner").waitFor({ state: "detached" });
});

// No test may set this machine's clock, so it is the browser's that is wrong.
const appliance = { sizes: ["phone"], env: { AIBOX_APPLIANCE: "1", RUNTIME_DIRECTORY: scratch } };
scenario("a wrong clock is named, and the browser's time is offered", appliance, async (box, size) => {
  const later = new Date("2040-06-01T12:00:00Z");
  const page = await box.open(size);
  await see(page, "What can I do for you?");
  await page.clock.setFixedTime(later);
  await page.reload();
  await see(page, "and this device's 1 Jun 2040");
  await assertAccessible(page);
  await press(page, "Use this device's time");
  await see(page, "The box kept its own time");
  box.expectErrors(/status of 422/);
  assert.equal(readFileSync(join(scratch, "set-time"), "utf8"), `${later / 1000}\n`);

  await page.clock.setSystemTime(new Date());
  await press(page, "Use this device's time");
  await see(page, "The clock is set to");
  await page.locator(".banner").waitFor({ state: "detached" });
});
