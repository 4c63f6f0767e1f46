// Takes a picture of every screen, in each size, theme and language: node tests/browser/screenshots.js FOLDER

import { Box, browser, SIZES } from "./rig.js";
import { furnish } from "./showroom.js";

const [box, unclaimed] = [await Box.start(), await Box.start({ fresh: true })];
const chat = await furnish(box);
for (const size of Object.keys(SIZES)) {
  for (const colorScheme of ["light", "dark"]) {
    for (const locale of ["en-GB", "zh-CN"]) {
      const device = { ...SIZES[size], colorScheme, locale, reducedMotion: "reduce" };
      const shoot = async (page, name, sign) => {
        await page.locator(sign).first().waitFor();
        await page.screenshot({ path: `${process.argv[2]}/${size}-${colorScheme}-${locale}-${name}.png` });
      };
      await shoot(await unclaimed.open(device), "claim", "form");
      const page = await box.open(device, chat);
      await shoot(page, "chat", ".card");
      for (const place of await page.locator(".places a").evaluateAll((links) => links.map((link) => link.hash))) {
        await page.goto(box.url + place);
        await page.locator(`[href="${place}"][aria-current]`).waitFor({ state: "attached" });
        await shoot(page, place.slice(2), ".view :is(.rows, .chart)");
      }
      await page.context().close();
    }
  }
}
await Promise.all([box.close(), unclaimed.close()]);
await (await browser()).close();
