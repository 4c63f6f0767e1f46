// The built binary in a home of its own, seen through Chromium by a name that is not localhost.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { KEY, startModel } from "./model.js";

const tools = createRequire(new URL("../../scripts/page-check/", import.meta.url));
const BINARY = process.env.AIBOX_BINARY ?? new URL("../../target/debug/aibox", import.meta.url).pathname;
const NAME = "box.test";
export const TOKEN = "token-for-browser-tests";

export const SIZES = {
  phone: { viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true },
  desktop: { viewport: { width: 1200, height: 800 } },
};

let launching;

export function browser() {
  launching ??= tools("playwright-core").chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: [`--host-resolver-rules=MAP ${NAME} 127.0.0.1, MAP * ~NOTFOUND`, "--no-proxy-server"],
  });
  return launching;
}

/** Stands between the browser and the box, so that a test can break the network. */
async function startRelay(port) {
  const pairs = new Set();
  let isDown = false;
  const server = createServer((near) => {
    if (isDown) return near.destroy();
    const pair = [near, connect(port(), "127.0.0.1")];
    pairs.add(pair);
    near.pipe(pair[1]).pipe(near);
    for (const end of pair) end.setNoDelay().on("error", () => near.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const each = (action) => [...pairs].flat().forEach(action);
  return {
    port: server.address().port,
    /** Connections stay open, and nothing more passes through them. */
    silence: () => each((end) => end.unpipe()),
    cut(staysDown = false) {
      isDown = staysDown;
      each((end) => end.destroy());
    },
    restore() {
      isDown = false;
    },
    close: () => server.close(),
  };
}

export class Box {
  home = mkdtempSync(join(tmpdir(), "aibox-browser-"));
  /** Whatever a page has logged as an error, or thrown. */
  errors = [];
  #contexts = [];

  /** With `fresh` it is unclaimed and has no model. */
  static async start({ fresh = false, config = {}, env = {} } = {}) {
    const box = new Box();
    box.model = await startModel();
    const models = { main: { api_url: box.model.url, model: "small-model", api_key_env: "TEST_KEY" } };
    const usual = { hosts: [NAME], rate_limit: { enabled: false }, ...(!fresh && { models }) };
    writeFileSync(
      join(box.home, "config.json"),
      `// The owner's note\n${JSON.stringify({ ...usual, ...config }, null, 2)}`,
    );
    box.env = { PATH: process.env.PATH, AIBOX_HOME: box.home, AIBOX_TOKEN: TOKEN, TEST_KEY: KEY, ...env };
    await box.serve();
    box.network = await startRelay(() => box.port);
    box.url = `http://${NAME}:${box.network.port}/`;
    if (!fresh && config.edition !== "open") await box.post("api/claim", { password: "a long password" });
    return box;
  }

  async serve() {
    this.daemon = spawn(BINARY, ["serve", "--listen", "127.0.0.1:0"], {
      env: this.env,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.port = Number(/:(\d+)\//.exec((await once(this.daemon.stdout, "data"))[0])[1]);
  }

  /** As a script with the token would. */
  async post(path, body) {
    const options = { method: "POST", headers: { authorization: `Bearer ${TOKEN}` }, body: JSON.stringify(body) };
    const done = await (await fetch(`http://127.0.0.1:${this.port}/${path}`, options)).json();
    assert.equal(done.status, 0, done.remark);
    return done.json;
  }

  async run(...words) {
    return (await promisify(execFile)(BINARY, words, { env: this.env })).stdout;
  }

  path(name) {
    return join(this.home, "workspace", name);
  }

  write(name, content) {
    mkdirSync(join(this.path(name), ".."), { recursive: true });
    writeFileSync(this.path(name), content);
  }

  /** A browser of its own, which has not signed in. */
  async device(options) {
    const context = await (await browser()).newContext({ locale: "en-GB", timezoneId: "Europe/Oslo", ...options });
    context.setDefaultTimeout(Number(process.env.AIBOX_PATIENCE_MS ?? 60_000));
    context.on("weberror", (error) => this.errors.push(error.error().stack));
    context.on("console", (message) => message.type() === "error" && this.errors.push(message.text()));
    this.#contexts.push(context);
    return context.newPage();
  }

  /** A page that is signed in, at `place`. */
  async open(options, place = "") {
    const page = await this.device(options);
    await page.goto(`${this.url}?token=${TOKEN}${place}`);
    return page;
  }

  /** Another tab of the same browser. */
  async tab(page, url = page.url()) {
    const other = await page.context().newPage();
    await other.goto(url);
    return other;
  }

  /** The browser itself logs each refused request and broken socket, which some tests are about. */
  expectErrors(pattern) {
    assert.ok(
      this.errors.some((error) => pattern.test(error)),
      `no error like ${pattern}`,
    );
    this.errors = this.errors.filter((error) => !pattern.test(error));
  }

  async close() {
    await Promise.all(this.#contexts.map((context) => context.close()));
    this.daemon.kill("SIGKILL");
    await once(this.daemon, "exit");
    this.network.cut();
    this.network.close();
    this.model.close();
    rmSync(this.home, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Runs `body` with a box, once for each size. It fails on any console error. */
export function scenario(name, options, body) {
  for (const size of options.sizes ?? Object.keys(SIZES)) {
    test(`${name} (${size})`, async () => {
      const box = await Box.start(options);
      try {
        await body(box, SIZES[size]);
        assert.deepEqual(box.errors, []);
      } finally {
        await box.close();
      }
    });
  }
}

if (process.env.NODE_TEST_CONTEXT) after(async () => (await launching)?.close());

export const press = (page, name) => page.getByRole("button", { name, exact: true }).last().click();
export const see = (page, text) =>
  page.locator("main, dialog, .toasts").getByText(text).filter({ visible: true }).first().waitFor();

export async function say(page, text) {
  await page.locator(".composer textarea").fill(text);
  await page.locator(".composer .primary").click();
}

/** Opens the menu first, where it is folded away. */
export async function menu(page) {
  await page.locator("header").waitFor();
  if (await page.locator(".opener").isVisible()) await page.locator(".opener").click();
  return page.locator("nav");
}

export async function assertAccessible(page) {
  await page.evaluate(tools("axe-core").source);
  const { violations } = await page.evaluate(() => globalThis.axe.run());
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  assert.deepEqual(
    serious.map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.html).join(" ")}`),
    [],
  );
  const overflow = await page.evaluate(() =>
    [...document.querySelectorAll("html, .view, .scroller")].some((part) => part.scrollWidth > part.clientWidth),
  );
  assert.ok(!overflow, "the page scrolls sideways");
}
