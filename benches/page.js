// Measures the page in Chromium against its targets: AIBOX_BINARY=… node benches/page.js

import { Drip } from "../tests/browser/model.js";
import { Box, browser, SIZES, say, TOKEN } from "../tests/browser/rig.js";

const wait = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const words = (count, seed) =>
  Array.from({ length: count }, (_, at) => ((at + seed) * 2654435761).toString(36).slice(0, 2 + (at % 7))).join(" ");

function report(what, value, unit, most) {
  console.log(`${value < most ? "met   " : "MISSED"} ${what}: ${value.toFixed(1)} ${unit} (under ${most})`);
  if (value >= most) process.exitCode = 1;
}

async function firstLoad(box, what, locale, address, sign) {
  const page = await box.device({ ...SIZES.phone, locale });
  const network = await page.context().newCDPSession(page);
  let bytes = 0;
  await network.send("Network.enable");
  network.on("Network.loadingFinished", ({ encodedDataLength }) => (bytes += encodedDataLength));
  await page.goto(address, { waitUntil: "networkidle" });
  await page.locator(sign).waitFor();
  report(`first load, ${what}`, bytes / 1000, "KB", 100);
  await page.close();
}

const code = (lines, seed) =>
  `\`\`\`js\n${Array.from({ length: lines }, (_, at) => `let ${words(7, seed + at)};`).join("\n")}\n\`\`\``;
const part = (at) =>
  `## ${words(4, at)}\n\n${words(60, at)} **${words(6, at)}**\n\n${code(12, at)}\n\n- ${words(17, at)}\n- ${words(17, at + 1)}`;

/** Each has 20,000 words. */
const ANSWERS = {
  "prose and code": Array.from({ length: 100 }, (_, at) => part(at)).join("\n\n"),
  "one block of code": code(2500, 0),
  "one list": Array.from({ length: 2000 }, (_, at) => `- ${words(10, at)}`).join("\n"),
};

/** The longest task on the page's main thread, from Chromium's own trace. */
async function streaming(box, what, answer) {
  const [page, drip] = [await box.open(SIZES.phone), new Drip()];
  box.model.script(drip);
  await say(page, "Write");
  await page.locator(".running").waitFor();
  await (await browser()).startTracing(page, { categories: ["disabled-by-default-devtools.timeline", "__metadata"] });
  for (let at = 0; at < answer.length; at += 100) await Promise.all([drip.write(answer.slice(at, at + 100)), wait(5)]);
  await drip.end();
  await page.locator(".receipt").waitFor();
  await wait(500);
  const { traceEvents } = JSON.parse(await (await browser()).stopTracing());
  const mains = new Set(traceEvents.filter((event) => event.args?.name === "CrRendererMain").map((event) => event.tid));
  const tasks = traceEvents.filter((event) => event.name === "RunTask" && mains.has(event.tid) && event.dur);
  const longest = (time) => tasks.reduce((most, task) => Math.max(most, task[time] ?? 0), 0) / 1000;
  report(
    `longest task while streaming ${what} (${longest("tdur").toFixed(0)} ms of CPU at most)`,
    longest("dur"),
    "ms",
    50,
  );
  await page.close();
}

/** Half the messages are the person's. They are sent from a blank page, so that nothing is drawn meanwhile. */
async function converse(box, messages) {
  const page = await box.open(SIZES.desktop);
  await page.goto(`${box.url}icon.svg`);
  for (let at = 0; at < messages / 2; at++)
    box.model.script(`${words(40, at)} **${words(2, at)}**${at % 5 ? "" : `\n\n${code(5, at)}`}`);
  const talk = (turns) =>
    new Promise((resolve) => {
      const socket = new WebSocket(`ws://${location.host}/ws`);
      let [id, left] = ["", turns];
      socket.onmessage = ({ data }) => {
        const frame = JSON.parse(data);
        id = frame.conversation ?? id;
        if (!["connection_ack", "complete", "error"].includes(frame.type)) return;
        if (left-- > 0) socket.send(JSON.stringify({ type: "message", content: `What about number ${left}, then?` }));
        else resolve(id);
      };
    });
  const forget = setInterval(() => box.model.requests.splice(0), 200);
  const id = await page.evaluate(talk, messages / 2);
  clearInterval(forget);
  await page.close();
  return id;
}

/** From a tap in the list, with the conversation not in the daemon's memory, to the frame after it is drawn. */
async function opening(box, messages) {
  const id = await converse(box, messages);
  const page = await box.open(SIZES.phone);
  const open = async (id) => {
    const began = performance.now();
    location.hash = `#/chat/${id}`;
    while (!document.querySelector(".receipt")) await new Promise(requestAnimationFrame);
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - began;
  };
  const times = [];
  for (let round = 0; round < 7; round++) {
    await page.goto(`${box.url}#/chat`);
    await wait(500);
    times.push(await page.evaluate(open, id));
  }
  report(
    `opening ${messages} messages, median of 7 (worst ${Math.max(...times).toFixed(0)})`,
    median(times),
    "ms",
    (300 * messages) / 5000,
  );
}

const box = await Box.start({ config: { budget: { tokens_per_day: null } } });
const fresh = await Box.start({ fresh: true });
await firstLoad(box, "in English", "en-GB", `${box.url}?token=${TOKEN}`, ".greeting");
await firstLoad(fresh, "unclaimed and in Chinese", "zh-CN", `${fresh.url}?token=${TOKEN}`, "form");
for (const [what, answer] of Object.entries(ANSWERS)) await streaming(box, what, answer);
await box.post("api", { configure: { models: { main: { context_tokens: 32_000 } } } });
await opening(box, Number(process.argv[2] ?? 5000));
await Promise.all([box.close(), fresh.close()]);
await (await browser()).close();
