// A box with something in every view, for the accessibility checks and for screenshots.

import { SIZES, say } from "./rig.js";

const ANSWER = `The disk is **71% full**. Most of it is photos:

| Folder | Size |
|---|--:|
| photos | 18 GB |
| backups | 3 GB |

To look for yourself, run \`du\`:

\`\`\`sh
du -sh /media/usb/* | sort -h
\`\`\``;

/** Returns the address of a conversation that ends in an open card. */
export async function furnish(box) {
  const call = (request) => box.post("api", request);
  box.write("shopping.md", "# Shopping\n- milk\n- eggs\n- rice\n");
  box.write("inbox/school-notice.pdf", "x".repeat(48_000));
  await call({ memo: { action: "add", title: "Take the bins out", at: "19:00", repeat: "weekly", tags: ["house"] } });
  await call({
    memo: { action: "add", title: "Morning briefing", at: "7:00", repeat: "weekdays", prompt: "Weather and calendar" },
  });
  await call({
    memo: { action: "add", title: "Paint for the hallway", details: "Two litres, matt white", priority: "high" },
  });
  await call({ memory: { action: "save", content: "The spare key is under the blue flower pot.", topic: "house" } });
  await call({ memory: { action: "save", content: "喜欢喝绿茶，不加糖。", tags: ["food"] } });
  await call({ configure: { network: { allow: ["nas.local:5000"] } } });

  const page = await box.open(SIZES.desktop);
  box.model.script({ tool: "run_command", args: { command: "echo /dev/sda1 30G 21G 71%", read_only: true } }, ANSWER);
  await say(page, "How full is the USB disk?");
  await page.locator(".receipt").waitFor();
  await call({ configure: { approvals: "every_write" } });
  box.model.script({ tool: "edit_file", args: { path: "shopping.md", old: "eggs", new: "green tea" } });
  await say(page, "We have eggs. Put green tea on the list instead.");
  await page.locator(".card").waitFor();
  const { hash } = new URL(page.url());
  await page.close();
  return hash;
}
