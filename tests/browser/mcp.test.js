import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { assertAccessible, menu, press, say, scenario, see } from "./rig.js";

const SCRIPTED = new URL("../support/mcp/scripted.py", import.meta.url).pathname;
const TOKEN = "a-long-lived-token";

const tool = (name, more) => ({ name, inputSchema: { type: "object" }, ...more });
const TOOLS = [
  tool("intent__HassTurnOff", { description: "<img src=x onerror=alert(1)> Turns off" }),
  tool("homeassistant__GetLiveContext", { annotations: { readOnlyHint: true } }),
  tool("todo__HassListAddItem"),
];

async function withHouse(box, body) {
  const folder = join(box.home, "house");
  mkdirSync(folder);
  writeFileSync(join(folder, "plan.json"), JSON.stringify({ token: TOKEN, tools: TOOLS }));
  const server = spawn("python3", [SCRIPTED, folder, "http"], { stdio: ["ignore", "pipe", "inherit"] });
  try {
    await body(`127.0.0.1:${Number((await once(server.stdout, "data"))[0])}`);
  } finally {
    server.kill();
  }
}

async function openSettings(page) {
  await (await menu(page)).getByRole("link", { name: "Settings" }).click();
  await see(page, "MCP servers");
  return page;
}

const inHome = (box, name) => readFileSync(join(box.home, name), "utf8");

scenario("Home Assistant is added, allowed its lights but not its locks, and removed", {}, (box, size) =>
  withHouse(box, async (address) => {
    const page = await openSettings(await box.open(size));
    await press(page, "Add Home Assistant");
    await page.getByLabel("Address").fill(`${address}/lovelace/0`);
    await page.locator("[name=token]").fill("the wrong token");
    await press(page, "Test and save");
    await see(page, "refused the token");
    box.expectErrors(/status of 422/);
    assert.equal(await box.run("mcp", "list"), "There are no MCP servers.\n");
    await assertAccessible(page);

    await page.locator("[name=token]").fill(TOKEN);
    await press(page, "Test and save");
    await see(page, "home works: MCP 2025-06-18, 3 tools.");
    await see(page, "<img src=x onerror=alert(1)> Turns off");
    await assertAccessible(page);
    for (const offer of ["Allow lights, fans and media", "Trust its read-only tools"]) {
      await press(page, offer);
      await page.getByRole("button", { name: offer }).waitFor({ state: "detached" });
    }
    const saved = page.waitForResponse((response) => response.request().postData()?.includes("configure"));
    await page.getByLabel("Risk of todo__HassListAddItem").selectOption("medium");
    await saved;
    await press(page, "Close");
    await see(page, `http://${address}/api/mcp`);
    await see(page, "The lights, fans and media of home");
    assert.equal(inHome(box, "keys.env"), `MCP_HOME_TOKEN=${TOKEN}\n`);
    assert.ok(!inHome(box, "config.json").includes(TOKEN));

    const chat = await box.tab(page, box.url);
    const off = (domain) => ({ tool: "home__intent__HassTurnOff", args: { name: "Hall", domain: [domain] } });
    const others = TOOLS.slice(1).map(({ name }) => ({ tool: `home__${name}`, args: {} }));
    box.model.script(off("light"), ...others, off("lock"));
    await say(chat, "Good night");
    await see(chat, "so it always asks");
    assert.equal(inHome(box, "house/log").match(/tools\/call/g).length, 3);
    assert.equal(await chat.getByRole("button", { name: "Always" }).count(), 0);

    await page.bringToFront();
    await page.locator("li", { hasText: "/api/mcp" }).getByRole("button", { name: "Remove" }).click();
    await press(page, "Remove");
    await see(page, "A server gives the agent further tools");
    await page.getByText("The lights, fans and media of home").waitFor({ state: "detached" });
    assert.match(inHome(box, "config.json"), /The owner's note/);
  }),
);

scenario(
  "a program is added with its secret, and a test says why it has stopped working",
  { sizes: ["phone"] },
  async (box, size) => {
    const folder = join(box.home, "mcp/mine");
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "plan.json"), JSON.stringify({ tools: [tool("act")] }));
    const page = await openSettings(await box.open(size));
    await press(page, "Add a program");
    await page.locator("dialog [name=name]").fill("mine");
    await page.getByLabel("Command").fill(`python3 "${SCRIPTED}" .`);
    await page.getByLabel("Variables").fill(`API_KEY=${TOKEN}\n\nCITY = Oslo`);
    await assertAccessible(page);
    await press(page, "Test and save");
    await see(page, "mine works");
    await press(page, "Close");
    assert.match(inHome(box, "config.json"), /"API_KEY": "\$\{MCP_MINE_API_KEY\}",\s+"CITY": "Oslo"/);

    await box.post("api", { configure: { mcpServers: { mine: { args: ["gone.py"] } } } });
    await press(page, "Test");
    await see(page, "can't open file");
    box.expectErrors(/status of 422/);
    await assertAccessible(page);
  },
);
