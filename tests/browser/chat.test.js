import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { Drip } from "./model.js";
import { assertAccessible, menu, press, say, scenario, see } from "./rig.js";

const write = (path, content) => ({ tool: "write_file", args: { path, content } });
const cautious = { config: { approvals: "every_write" } };
const desktop = { sizes: ["desktop"] };
const texts = (page, selector) => page.locator(selector).allTextContents();
const turnsEnd = (page, count) =>
  page
    .locator(".receipt")
    .nth(count - 1)
    .waitFor();

scenario("reject, approve and undo, with two tabs in step", cautious, async (box, size) => {
  box.write("list.txt", "milk\neggs\n");
  box.model.script(write("list.txt", "milk\ntea\n"), "Left alone.", write("list.txt", "milk\nrice\n"), "Changed.");
  const page = await box.open(size);
  await say(page, "Change the list");
  await see(page, "Change list.txt");
  assert.deepEqual(await texts(page, ".removed, .added"), ["-eggs\n", "+tea\n"]);
  await assertAccessible(page);
  const other = await box.tab(page);
  await press(other, "Reject");
  await see(page, "Left alone.");
  assert.equal(readFileSync(box.path("list.txt"), "utf8"), "milk\neggs\n");

  await say(other, "Try again");
  await press(page, "Approve");
  await Promise.all([turnsEnd(page, 2), turnsEnd(other, 2)]);
  assert.equal(readFileSync(box.path("list.txt"), "utf8"), "milk\nrice\n");
  assert.deepEqual(await texts(page, ".log > *"), await texts(other, ".log > *"));
  await assertAccessible(page);

  await page.reload();
  await press(page, "Undo");
  await see(page, "Undone. That changed list.txt");
  await other.getByRole("button", { name: "Undo" }).waitFor({ state: "detached" });
  await page.reload();
  await see(page, "Undone. That changed list.txt");
  assert.equal(await page.getByRole("button", { name: "Undo" }).count(), 0);
  assert.equal(readFileSync(box.path("list.txt"), "utf8"), "milk\neggs\n");
});

scenario(
  "a stored card and receipt are read in each tab's language",
  { ...cautious, ...desktop },
  async (box, size) => {
    const steps = [write("a.txt", "one\n"), { tool: "run_command", args: { command: "echo live output" } }];
    box.model.script({ tool: "propose_plan", args: { steps } }, "Done.");
    const page = await box.open(size);
    await say(page, "Plan it");
    await see(page, "Run a plan of 2 steps");
    assert.deepEqual(await texts(page, ".added"), ["   +one\n"]);
    const chinese = await box.open({ ...size, locale: "zh-CN" }, new URL(page.url()).hash);
    await see(chinese, "执行含 2 个步骤的计划");
    await press(chinese, "批准");
    await Promise.all([see(page, "added a.txt. "), see(chinese, "新增了 a.txt。")]);
    await page.getByText("$ echo live output").click();
    await page.locator(".tool pre", { hasText: "live output" }).waitFor();
  },
);

scenario("a cut or silent stream resumes with nothing missing or doubled", {}, async (box, size) => {
  const drip = new Drip();
  box.model.script(drip);
  const page = await box.open(size);
  await say(page, "Count");
  await drip.think("Counting carefully.");
  await drip.write("one\n\ntwo ");
  await see(page, "two");
  box.network.cut();
  await drip.write("three\n\n- four ");
  await see(page, "four");
  box.network.silence();
  await drip.write("five\n- six");
  await see(page, "six");
  await drip.write(" seven");
  await drip.end();
  await turnsEnd(page, 1);
  assert.deepEqual(await texts(page, ".bubble, .reasoning p, .markdown :is(p, li)"), [
    "Count",
    "Counting carefully.",
    "one",
    "two three",
    "four five",
    "six seven",
  ]);
});

scenario("what is sent with the box out of reach outlasts a reload, and runs once", desktop, async (box, size) => {
  const page = await box.open(size);
  await say(page, "First");
  await turnsEnd(page, 1);
  box.network.cut(true);
  await see(page, "Reconnecting…");
  await say(page, "Second");
  await say(page, "Third");
  await see(page, "Sending…");
  await page.waitForEvent("console");
  await page.goto("about:blank");
  box.network.restore();
  await page.goto(box.url);
  await turnsEnd(page, 3);
  assert.deepEqual(await texts(page, ".bubble"), ["First", "Second", "Third"]);
  assert.equal(box.model.requests.length, 3);
  box.expectErrors(/WebSocket connection|ERR_(CONNECTION|EMPTY|SOCKET)/);
});

scenario(
  "a refused message is kept, to edit or send again",
  { ...desktop, config: { rate_limit: { max_requests_per_minute: 1 } } },
  async (box, size) => {
    const page = await box.open(size);
    await say(page, "First");
    await say(page, "Second");
    await see(page, "Rate limit exceeded");
    await press(page, "Edit");
    assert.equal(await page.getByLabel("Message").inputValue(), "Second");
  },
);

scenario("Stop ends a turn, and what was queued runs next", {}, async (box, size) => {
  box.model.script({ tool: "run_command", args: { command: "echo begun; sleep 600", timeout: 600 } }, "Next answer");
  const page = await box.open(size);
  await say(page, "Wait");
  await page.locator(".tool pre", { hasText: "begun" }).waitFor();
  await say(page, "After that");
  await see(page, "Queued");
  await page.reload();
  await page.locator(".tool pre", { hasText: "begun" }).waitFor();
  await see(page, "Queued");
  await press(page, "Stop");
  await see(page, "Next answer");
  assert.deepEqual(await texts(page, ".log .bubble, .remark.error"), ["Wait", "Interrupted.", "After that"]);
  await page.getByRole("button", { name: "Stop" }).waitFor({ state: "hidden" });
});

const HOSTILE = [
  "<script>document.title='owned'</script>",
  "<img src=x onerror=\"document.title='owned'\"> <svg onload=alert(1)> <iframe src=//example.com></iframe>",
  "text <style>*{display:none}</style> <a href='javascript:alert(1)'>raw</a> <form action=//example.com><input></form>",
  "[a](javascript:alert(1)) [b](JAVASCRIPT:alert(1)) [c](java&#x09;script:alert(1)) [d](data:text/html,x) <javascript:alert(1)>",
  "[e](vbscript:x) [f](file:///etc/passwd) [g](api/file?path=x) [h](//example.com) [i][r]\n\n[r]: javascript:alert(1)",
  '![pixel](https://example.com/pixel.png?secret) [j](https://example.com/"onmouseover="alert(1))',
  '```"><script>alert(1)</script>\n</code></pre><img src=x>\n```',
  "| <b>x</b> |\n|---|\n| <meta http-equiv=refresh content=0> |",
  `${"> ".repeat(500)}deep`,
].join("\n\n");

scenario("hostile Markdown is inert, live and from the history", {}, async (box, size) => {
  box.model.script(HOSTILE);
  const page = await box.open(size);
  const fetched = [];
  page.on("request", (request) => fetched.push(request.url()));
  await say(page, "<img src=x onerror=alert(1)>");
  for (const _ of ["live", "from the history"]) {
    await turnsEnd(page, 1);
    await see(page, "<script>document.title='owned'</script>");
    const tags = await page
      .locator(".markdown *, .bubble *")
      .evaluateAll((all) => [...new Set(all.map((one) => one.localName))].sort());
    assert.deepEqual(tags, [
      "a",
      "blockquote",
      "button",
      "code",
      "div",
      "p",
      "path",
      "pre",
      "span",
      "svg",
      "table",
      "td",
      "th",
      "tr",
    ]);
    const links = await page.locator(".markdown a").evaluateAll((all) => all.map((link) => link.href));
    assert.deepEqual(links, ["https://example.com/pixel.png?secret", "https://example.com/%22onmouseover=%22alert(1)"]);
    assert.equal(await page.title(), "aibox");
    await page.reload();
  }
  assert.deepEqual(
    fetched.filter((url) => !url.startsWith(box.url) || url.endsWith("/x")),
    [],
  );
});

scenario("finished blocks are left alone, and a reader who has scrolled up is too", desktop, async (box, size) => {
  const drip = new Drip();
  box.model.script(drip);
  const page = await box.open(size);
  await say(page, "Write");
  await drip.write(`${"A paragraph.\n\n".repeat(60)}\`\`\`sh\necho hello\n\`\`\`\n\nmiddle\n`);
  await see(page, "middle");
  const fromEnd = () =>
    page.locator(".scroller").evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);
  await page.waitForFunction(() => document.querySelector(".scroller").scrollTop > 1000);
  await page.locator(".markdown").evaluate((answer) => {
    const finished = [...answer.children].slice(0, 61);
    globalThis.touched = 0;
    const isTouched = (change) => finished.some((block) => block.contains(change.target) || !block.isConnected);
    new MutationObserver((changes) => (globalThis.touched += changes.filter(isTouched).length)).observe(answer, {
      subtree: true,
      childList: true,
      characterData: true,
    });
  });
  await page.locator(".scroller").evaluate((box) => box.scrollTo(0, 100));
  await page.getByRole("button", { name: "Go to the end" }).waitFor();
  await drip.write(`\n${"More.\n\n".repeat(20)}last`);
  await drip.end();
  await turnsEnd(page, 1);
  assert.deepEqual(
    await page.evaluate(() => [globalThis.touched, document.querySelector(".scroller").scrollTop]),
    [0, 100],
  );
  await press(page, "Go to the end");
  assert.ok((await fromEnd()) < 2);

  await page.locator(".code").getByRole("button", { name: "Copy" }).click();
  await page.getByLabel("Message").press("Control+V");
  assert.equal(await page.getByLabel("Message").inputValue(), "echo hello\n");
});

scenario("Enter sends, but not while an input method is composing", desktop, async (box, size) => {
  const page = await box.open({ ...size, locale: "zh-CN" });
  const input = page.locator(".composer textarea");
  await input.focus();
  const keys = await page.context().newCDPSession(page);
  await keys.send("Input.imeSetComposition", { text: "nihao", selectionStart: 5, selectionEnd: 5 });
  await keys.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
  await keys.send("Input.insertText", { text: "你好" });
  await input.press("Enter");
  await turnsEnd(page, 1);
  assert.deepEqual(await texts(page, ".bubble"), ["你好"]);

  await input.pressSequentially("/us");
  await see(page, "显示词元用量和费用");
  await input.press("Tab");
  await input.press("Enter");
  await see(page, "今天：1460 词元");
});

scenario("files come by picker, drop and paste", desktop, async (box, size) => {
  const page = await box.open(size);
  const [picker] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Attach a file")]);
  await picker.setFiles({ name: "picked.txt", mimeType: "text/plain", buffer: Buffer.from("picked") });
  await page.getByLabel("Message").evaluate((input) => {
    const holding = (name) => {
      const data = new DataTransfer();
      data.items.add(new File([name], `${name}.txt`));
      return data;
    };
    input.dispatchEvent(new DragEvent("drop", { dataTransfer: holding("dropped"), bubbles: true }));
    input.dispatchEvent(new ClipboardEvent("paste", { clipboardData: holding("pasted"), bubbles: true }));
  });
  await page.locator(".chip .icon-file").nth(2).waitFor();
  await say(page, "Read these");
  await turnsEnd(page, 1);
  for (const name of ["picked", "dropped", "pasted"]) {
    assert.equal(readFileSync(box.path(`inbox/${name}.txt`), "utf8"), name);
    assert.match(box.model.requests[0].messages.at(-1).content, new RegExp(`Attached: inbox/${name}.txt`));
  }
});

scenario("a question is answered in place, and the mood shows", desktop, async (box, size) => {
  box.model.script(
    { tool: "express_emotion", args: { mood: "curious" } },
    { tool: "ask_user", args: { question: "Which tea?", choices: ["Green", "Black"] } },
  );
  const page = await box.open(size);
  await say(page, "Tea");
  await see(page, "Which tea?");
  await see(page, "curious");
  await assertAccessible(page);
  await press(page, "Black");
  await turnsEnd(page, 1);
  assert.match(box.model.requests[2].messages.at(-1).content, /answered: Black/);
});

scenario("conversations are listed, found, renamed, exported, compacted and deleted", {}, async (box, size) => {
  box.model.script("Water it on Sundays.", "ok", "ok", "A summary.");
  const page = await box.open(size);
  await say(page, "About the cactus");
  await turnsEnd(page, 1);
  await (await menu(page)).getByRole("link", { name: "New chat" }).click();
  await see(page, "What can I do for you?");
  await say(page, "About the bicycle");
  await turnsEnd(page, 1);

  const list = await menu(page);
  await list.getByLabel("Search conversations").fill("watering");
  await list.getByText("Water it on Sundays").click();
  await see(page, "About the cactus");
  const choose = async (option) => {
    await press(page, "Options for this conversation");
    await press(page, option);
  };
  await choose("Rename");
  await page.getByLabel("Title").fill("Plants");
  await press(page, "Save");
  await page.getByRole("heading", { name: "Plants" }).waitFor();

  const [download] = await Promise.all([page.waitForEvent("download"), choose("Export as Markdown")]);
  assert.equal(download.suggestedFilename(), "Plants.md");
  assert.match(
    readFileSync(await download.path(), "utf8"),
    /^## You\n\nAbout the cactus\n\n## aibox\n\nWater it on Sundays/,
  );
  await say(page, "Go on");
  await turnsEnd(page, 2);
  await choose("Compact to a summary");
  await see(page, "Compacted from about");

  const journal = `${box.home}/conversations/open/${page.url().split("/").pop()}`;
  await choose("Delete");
  await press(page, "Cancel");
  assert.ok(existsSync(journal));
  await choose("Delete");
  await press(page, "Delete");
  await see(page, "What can I do for you?");
  assert.deepEqual(
    (await box.post("api", { conversations: { limit: 9 } })).map(({ title }) => title),
    ["About the bicycle"],
  );
});

scenario("an unsent first message stays in the list when its chat is left", desktop, async (box, size) => {
  const page = await box.open(size);
  await say(page, "Older");
  await turnsEnd(page, 1);
  box.network.cut(true);
  await page.getByRole("link", { name: "New chat" }).click();
  await say(page, "Written offline");
  await page.getByRole("link", { name: "Older" }).click();
  await page.waitForEvent("console");
  box.network.restore();
  await turnsEnd(page, 1);
  await page.getByRole("link", { name: "Written offline Not sent" }).click();
  await page.locator(".log .bubble", { hasText: "Written offline" }).waitFor();
  await turnsEnd(page, 1);
  assert.equal(box.model.requests.length, 2);
  box.expectErrors(/WebSocket connection|ERR_(CONNECTION|EMPTY|SOCKET)/);
});

scenario("what only looks like a command can be sent, and a reminder's text stays text", desktop, async (box, size) => {
  const page = await box.open(size);
  await say(page, "/tmp is full");
  await press(page, "Send it as a message");
  await turnsEnd(page, 1);
  assert.deepEqual(await texts(page, ".bubble"), ["/tmp is full"]);
  await say(page, "/remind +1s buy 2*3*4 screws");
  await page.locator(".notice", { hasText: "Reminder: buy 2*3*4 screws" }).waitFor();
});
