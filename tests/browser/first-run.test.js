import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { KEY } from "./model.js";
import { assertAccessible, menu, press, say, scenario, see } from "./rig.js";

scenario("from the printed link to the first answer", { fresh: true }, async (box, size) => {
  const page = await box.device({ ...size, timezoneId: "Asia/Calcutta" });
  await page.goto(box.url);
  await see(page, "This box is not claimed yet");
  assert.equal(await page.evaluate(() => isSecureContext), false);

  await page.goto((await box.run("pair", "--url", box.url)).trim());
  await page.getByLabel("Password").fill("a long password");
  await page.getByLabel("The same again").fill("a long password");
  await assertAccessible(page);
  await press(page, "Claim this box");

  await page.locator("[name=provider]").selectOption("");
  await page.getByLabel("Address").fill(box.model.url.replace("http://", ""));
  await page.getByLabel("API key").fill("the wrong key");
  await press(page, "Next");
  await see(page, "did not get its API key accepted");
  box.expectErrors(/status of 422/);
  await see(page, "Check the key.");
  await page.getByLabel("API key").fill(KEY);
  await press(page, "Next");
  await page.locator("[name=model]").selectOption("small-model");
  await assertAccessible(page);
  box.model.script("Hello there", "Paris is the **capital**.");
  await press(page, "Test and save");
  await see(page, "The model says: Hello there");

  await say(page, "What is the capital of France?");
  await page.locator(".answer strong", { hasText: "capital" }).waitFor();
  assert.equal(box.model.requests[1].model, "small-model");
  const config = readFileSync(join(box.home, "config.json"), "utf8");
  assert.match(config, /The owner's note[\s\S]*Asia\/Kolkata/);
  assert.ok(!config.includes(KEY));
  assert.equal(readFileSync(join(box.home, "keys.env"), "utf8"), `SERVER_MODEL_KEY=${KEY}\n`);
  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite], [true, "Strict"]);
});

scenario("more devices sign in by password or code, and can be signed out", { sizes: ["phone"] }, async (box, size) => {
  const [first, second, third] = [await box.device(size), await box.device(size), await box.device(size)];
  await first.goto(box.url);
  await first.getByLabel("Password").fill("not the password");
  await press(first, "Sign in");
  await see(first, "The password is wrong");
  await assertAccessible(first);
  await first.getByLabel("Password").fill("a long password");
  await press(first, "Sign in");

  await (await menu(first)).getByRole("link", { name: "Settings" }).click();
  await press(first, "Add a device");
  const link = await first.locator("dialog code").textContent();
  await assertAccessible(first);
  await press(first, "Close");
  await second.goto(link);
  await see(second, "What can I do for you?");
  await third.goto(link);
  await see(third, "This link has been used");
  box.expectErrors(/status of 401/);

  await first.getByRole("button", { name: "Sign out" }).nth(2).click();
  await press(first, "Sign out");
  await see(second, "Sign in to aibox");
});

scenario("a Chinese browser gets Chinese, from the box too", { fresh: true, sizes: ["phone"] }, async (box, size) => {
  const page = await box.open({ ...size, locale: "zh-CN", timezoneId: "Asia/Shanghai" });
  await page.locator("[name=password]").fill("一个很长很长的密码");
  await page.locator("[name=again]").fill("一个很长很长的密码");
  await press(page, "认领这个盒子");
  await press(page, "暂时跳过");
  await say(page, "你好");
  await see(page, "尚未设置模型");
  assert.match(
    await box.run("memo", "add", "喝茶", "--at", "+1h"),
    /^提醒 \w+“喝茶”：一次；下次：星期.*Asia\/Shanghai/,
  );
});
