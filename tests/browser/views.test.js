import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { assertAccessible, menu, press, say, scenario, see } from "./rig.js";
import { furnish } from "./showroom.js";

const desktop = { sizes: ["desktop"] };

scenario("every view is accessible, in both themes", {}, async (box, size) => {
  const chat = await furnish(box);
  for (const [colorScheme, locale] of [
    ["light", "en-GB"],
    ["dark", "zh-CN"],
  ]) {
    const page = await box.open({ ...size, colorScheme, locale }, chat);
    await page.locator(".card").waitFor();
    await assertAccessible(page);
    for (const place of await page.locator(".places a").evaluateAll((links) => links.map((link) => link.hash))) {
      await (await menu(page)).locator(`[href="${place}"]`).click();
      await page.locator(`[href="${place}"][aria-current]`).waitFor({ state: "attached" });
      await page.locator(".view :is(.rows, .chart)").first().waitFor();
      await assertAccessible(page);
    }
  }
});

scenario("a memo is added, edited, snoozed and run, and another tab follows", {}, async (box, size) => {
  const page = await box.open(size, "#/memos");
  const other = await box.tab(page);
  await press(page, "New memo");
  await page.getByLabel("Title").fill("Water the plants");
  await page.getByLabel("When").first().fill("2099-03-01T08:30");
  await page.locator("[name=repeat]").selectOption("weekly");
  await assertAccessible(page);
  await press(page, "Save");
  await see(other, "Weekly; next Sunday 2099-03-01 08:30");

  await press(other, "Edit");
  await other.getByLabel("Title").fill("Water the cactus");
  await press(other, "Save");
  await see(page, "Water the cactus");
  await press(page, "More");
  await press(page, "Run now");
  await see(other, "Reminder: Water the cactus");
  await page.reload();
  await press(page, "Dismiss");
  await other.locator(".notice").waitFor({ state: "detached" });
  await press(page, "Runs");
  await see(page, "Succeeded");
  await see(page, /Sunday,? 8 March 2099/);
  await press(page, "Close");
  await press(page, "More");
  await press(page, "Snooze for an hour");
  await see(other, "snoozed until");
});

scenario("memories follow the agent's changes, and can be found, edited and deleted", desktop, async (box, size) => {
  box.model.script({ tool: "memory", args: { action: "save", content: "The spare key is under the blue pot" } });
  const chat = await box.open(size);
  const page = await box.tab(chat, `${box.url}#/memories`);
  await see(page, "Nothing is remembered yet");
  await say(chat, "Remember");
  await see(page, "under the blue pot");
  await press(page, "Edit");
  await page.getByLabel("What to remember").fill("The spare key is in the shed");
  await press(page, "Save");
  await see(page, "in the shed");
  await page.getByLabel("Search memories").fill("pot");
  await see(page, "Nothing found.");
  await page.getByLabel("Search memories").fill("keys");
  await press(page, "Delete");
  await press(page, "Delete");
  await see(page, "Nothing found.");
});

scenario("files are browsed, and a page among them is saved rather than shown", desktop, async (box, size) => {
  box.write("site/a #1 页.html", "<script>document.title = 'owned'</script>");
  const page = await box.open(size, "#/files");
  await page.getByRole("link", { name: "site" }).click();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "a #1" }).click(),
  ]);
  assert.equal(download.suggestedFilename(), "a #1 页.html");
  assert.match(readFileSync(await download.path(), "utf8"), /owned/);
  await assert.rejects(page.goto(download.url()), /Download is starting/);
  await box.run("exec", "--", "echo new > site/b.txt");
  await see(page, "b.txt");
});

scenario("a prompt is edited, and a change from elsewhere is not written over unawares", desktop, async (box, size) => {
  const page = await box.open(size, "#/prompts");
  await page.getByRole("button", { name: "Edit" }).first().click();
  const [{ name, content: was }] = await box.post("api", "prompts");
  await box.post("api", { save_prompt: { name, was, content: "From elsewhere" } });
  await page.getByLabel(name).fill("I live by the sea.");
  await press(page, "Save");
  await see(page, "changed elsewhere");
  box.expectErrors(/status of 422/);
  await press(page, "Save");
  await see(page, "New conversations use it");
  assert.equal(readFileSync(join(box.home, "prompts", name), "utf8"), "I live by the sea.");
  assert.match(await box.run("undo"), /changed prompt/);
  await see(page, "From elsewhere");
});

scenario("grants made in the settings reach commands, until they are revoked", desktop, async (box, size) => {
  const page = await box.open(size, "#/settings");
  await press(page, "Give a secret");
  await page.locator("[name=name]").fill("NAS_TOKEN");
  await page.locator("[name=value]").fill("it's a #secret");
  await press(page, "Save");
  await page.locator(".rows").getByText("NAS_TOKEN").waitFor();
  const length = () => box.run("exec", "--", 'printf %s "$NAS_TOKEN" | wc -c');
  assert.equal(await length(), "14\n");
  await press(page, "Revoke");
  await see(page, "only its workspace");
  assert.equal(await length(), "0\n");

  await press(page, "Share a folder");
  await page.locator("[name=path]").fill("photos");
  await press(page, "Save");
  await see(page, "`photos` must start with /");
  box.expectErrors(/status of 422/);
  await press(page, "Cancel");
  await page.getByRole("button", { name: "Change: SOCKS5 proxy" }).click();
  for (const [name, value] of Object.entries({ host: "127.0.0.1", user: "me", password: "p@ss w:rd/42" }))
    await page.locator(`[name=${name}]`).fill(value);
  await press(page, "Save");
  await see(page, "127.0.0.1:1080");
  await press(page, "Turn off");
  await page.getByText("127.0.0.1:1080").waitFor({ state: "detached" });
});

scenario("the activity shows new records and the state of the chain", desktop, async (box, size) => {
  const page = await box.open(size, "#/activity");
  await see(page, "The audit log is intact");
  await box.run("exec", "--", "echo noted");
  await see(page, "run_command succeeded: $ echo noted");
});

scenario(
  "the open edition's page has no files, settings or claim",
  { ...desktop, config: { edition: "open" } },
  async (box, size) => {
    const page = await box.open(size);
    await say(page, "Hello");
    await page.locator(".receipt").waitFor();
    assert.equal(await page.getByRole("button", { name: "Attach a file" }).count(), 0);
    for (const name of await page.locator(".places a").allTextContents()) {
      assert.ok(!["Files", "Activity", "Health"].includes(name));
      await page.getByRole("link", { name }).click();
      await page.locator(".view :is(.rows, .chart, .empty)").first().waitFor();
    }
    await press(page, "Sign out");
    await see(page, "Open this page by the link with its token");
  },
);
