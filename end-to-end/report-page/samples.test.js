// The panel that shows a state's samples.

import assert from "node:assert/strict";
import { onPage, PHONE, plotted, press, reachedPanel, settled, spot } from "./browser.js";
import { committed, run } from "./inputs.js";

onPage("a row or a point shows its samples", run, async (page) => {
  const [, , chosen] = committed("results-v1.json").benchmarks[0].states;
  await page.locator('#benchmark-0 tr[data-state="2"]').press("Enter");
  const sheet = page.locator('#benchmark-0 .sheet:has(tr[data-state="2"])');
  const { ys } = await plotted(sheet, "Samples in order");
  assert(ys[0].length === 192 && ys[0].filter(Boolean).length > 185);
  // The second series has the outliers.
  ys[0].forEach((seconds, index) => {
    assert(seconds ? Math.abs(seconds / chosen.gpu_timing.samples[index] - 1) < 1e-5 : ys[1][index]);
  });
  assert((await plotted(sheet, "Distribution")).pixels > 100);

  const { area, position } = await spot(page, "Cold or host time against bytes", 2 ** 24, 11.39e-6);
  await area.hover({ position });
  assert.match(await page.locator(".tip:visible").innerText(), /bytes=2\^24 .*opencl.*\ncold 11.39 µs \(/);
  await area.click({ position });
  assert.match(await (await reachedPanel(page)).locator("h4").innerText(), /^copy bytes=2\^24 /);
});

onPage("a point of the hot chart shows the hot samples", run, async (page) => {
  const { samples } = committed("results-v1.json").benchmarks[0].states[3].gpu_timing.hot;
  await press(page, "#benchmark-0 .sweep", "hot");
  // The point's own time wins over the one last chosen in a panel.
  await press(page, "#benchmark-0 .samples", "cold");
  const { area, position } = await spot(page, "Hot time against bytes", 2 ** 24, samples[0]);
  await area.click({ position });
  const panel = page.locator("#benchmark-0 .samples:visible", { hasText: "bytes=2^24" });
  assert.equal(await panel.getByRole("button", { pressed: true }).innerText(), "hot");
  const { x, ys } = await plotted(page, "Samples in order");
  assert(x.length === samples.length && Math.abs(Number(ys[0][0]) / samples[0] - 1) < 1e-5);
});

onPage("a row of a later table stays where it is", run, async (page) => {
  const row = page.locator('#benchmark-0 tr[data-state="2"]');
  await row.evaluate((it) => scrollBy(0, it.getBoundingClientRect().top - 200));
  // Safari does not anchor scrolling, so the page cannot count on that.
  await page.evaluate(() => (document.documentElement.style.overflowAnchor = "none"));
  const before = await row.boundingBox();
  await row.locator("td").first().tap();
  await settled(page);
  assert.deepEqual(await row.boundingBox(), before);
}, PHONE);

onPage("samples name their benchmark and their device", run, async (page) => {
  await page.locator('#benchmark-0 tr[data-state="4"]').click();
  const title = page.locator('.sheet:has(tr[data-state="4"]) .samples h4');
  assert.equal(await title.innerText(), "copy bytes=2^28 on NVIDIA H200 (opencl:1)");
});

onPage("Space chooses a row, and does not scroll", run, async (page) => {
  const row = page.locator('#benchmark-0 tr[data-state="3"]');
  await row.focus();
  await page.evaluate(() => addEventListener("keydown", (event) => (document.title = `prevented: ${event.defaultPrevented}`)));
  await page.keyboard.press("Space");
  assert.deepEqual([await row.getAttribute("aria-current"), await page.title()], ["true", "prevented: true"]);
});
