// A benchmark's charts.

import assert from "node:assert/strict";
import { onPage, plotted, press, reachedPanel, settled, spot } from "./browser.js";
import { committed, run, slowed, swept, thousandStates } from "./inputs.js";

onPage("charts show the measured times", run, async (page) => {
  const time = await plotted(page, "Cold or host time against bytes", "series-1");
  assert.deepEqual(time.x, [2 ** 16, 2 ** 20, 2 ** 24, 2 ** 28]);
  assert.deepEqual(time.ys[1].map((seconds) => (Number(seconds) * 1e6).toPrecision(4)), ["3.648", "4.352", "11.39", "125.6"]);
  assert(time.isLogX && time.isLogY && time.pixels > 0);
  const rate = await plotted(page, "Cold or host throughput against bytes");
  assert.equal(rate.ys[0][3]?.toPrecision(4), "4.357e+12");
  assert(rate.top > 4.814e12, "the peak is off the chart");
  assert.equal(await page.locator("#benchmark-0 .legend span").count(), 3);
  assert.match(await page.locator("#warnings").innerText(), /Failed: CUDA_ERROR_ILLEGAL_ADDRESS spin/);

  await press(page, "#benchmark-0 .sweep", "hot");
  await press(page, "#benchmark-0 .sweep", "linear");
  const hot = await plotted(page, "Hot throughput against bytes");
  assert(!hot.isLogY && Math.abs(Number(hot.ys[0][3]) / (2 ** 29 / 127.3e-6) - 1) < 1e-3);
});

function withFailure() {
  const [gapped, failed] = [swept(["a"], { n: [1, 2, 3] }), committed("results-v1.json").benchmarks[1].states[1]];
  const { states } = gapped.benchmarks[0];
  states[1] = { ...failed, axis_values: states[1].axis_values };
  return [gapped];
}

onPage("a line breaks at a state that failed", withFailure, async (page) => {
  const { x, ys, pixels } = await plotted(page, "Cold time against n");
  assert.deepEqual([x, ys[0][1]], [[1, 2, 3], null]);
  assert(pixels > 0 && pixels < 100, `${pixels} pixels are more than two points`);
});

function withZippedAxes() {
  const zipped = swept(["a"], { m: [8, 64], n: [3, 5] });
  zipped.benchmarks[0].states.splice(1, 2);
  return [zipped];
}

onPage("zipped axes are one axis of tuples", withZippedAxes, async (page) => {
  assert.deepEqual((await plotted(page, "Cold time against (m, n)")).ys.map((ys) => ys.length), [2]);
});

onPage("charts follow a change of theme", run, async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await page.emulateMedia({ colorScheme: "light" });
  await settled(page);
  assert.notEqual(await background(), dark);
  assert((await plotted(page, "Distribution")).pixels > 100);
}, { colorScheme: "dark" });

onPage("a thousand states start as a few series", () => [thousandStates()], async (page) => {
  assert.equal(await page.locator("tr[data-state]").count(), 1000);
  assert.equal((await plotted(page, "Cold time against n")).ys.length, 5);
  await page.getByLabel("block").and(page.locator("select")).selectOption("all");
  assert.equal((await plotted(page, "Cold time against n")).ys.length, 50);
  for (const name of ["block", "variant"]) {
    await press(page, ".sweep", name);
    const { ys, pixels, isLogX } = await plotted(page, `Cold time against ${name}`);
    assert(ys.length <= 8 && pixels > 0 && !isLogX);
  }
});

onPage("late benchmarks are drawn when they are reached", () => [swept([...Array(60).keys()].map(String), { n: [1, 2] })], async (page) => {
  assert.equal(await page.locator("#benchmark-59 canvas").count(), 0);
  await page.locator("nav a").last().click();
  await page.locator("#benchmark-59 .sweep canvas").first().waitFor();
});

onPage("each rate names its time", run, async (page) => {
  const headings = await page.locator("#benchmark-0 th", { hasText: /Bytes\/s|Of peak/ }).allTextContents();
  assert.deepEqual(headings, ["Bytes/s cold", "Of peak cold", "Bytes/s cold", "Of peak cold", "Bytes/s host"]);
  await press(page, "#benchmark-0 .sweep", "hot");
  const { area, position } = await spot(page, "Hot throughput against bytes", 2 ** 28, 4.216e12);
  await area.hover({ position });
  assert.match(await page.locator(".tip:visible").innerText(), /\nhot 4.216 TB\/s/);
  assert.match(await page.locator("#benchmark-0 .side").innerText(), /^hot median 127.3 µs · 4.216 TB\/s$/);
});

onPage("nvbench's rates say that they are from the mean", () => [committed("nvbench.json"), committed("nvbench.json")], async (page) => {
  const copy = page.locator(".benchmark", { hasText: "Bytes/s" });
  const sheet = copy.locator(".sheet").first();
  assert.equal(await sheet.locator("th", { hasText: "Bytes/s" }).textContent(), "Bytes/s cold mean");
  assert.match(await sheet.locator("ol.notes").innerText(), /rates are from the mean time/);
  assert.match(await copy.locator("figcaption", { hasText: "throughput" }).innerText(), /from the mean time/);
  await copy.locator("tbody tr").first().click();
  assert.match(await sheet.locator(".side").first().innerText(), /: cold median .*B\/s from the mean/);
  await sheet.locator(".samples").getByRole("button", { name: "hot" }).click();
  assert.match(await sheet.locator(".side").first().innerText(), /: hot mean /);
});

/** @param {Record<string, (number | string)[]>} axes */
function nearlyEqual(axes) {
  return [1, 1.002, 1.004].map((factor) => {
    const file = swept(["a"], axes);
    file.benchmarks[0].states = file.benchmarks[0].states.map((/** @type {object} */ state) => slowed(state, factor));
    return file;
  });
}

onPage("each of three near-equal runs can be seen, read and chosen", () => nearlyEqual({ n: [1, 2] }), async (page) => {
  for (const hue of ["series-0", "series-1", "series-2"]) {
    const { pixels } = await plotted(page, "Cold time against n", hue);
    assert(pixels > 100, `only ${pixels} pixels are of ${hue}`);
  }
  const { area, position } = await spot(page, "Cold time against n", 2, 2.47e-6);
  await area.hover({ position });
  const tip = await page.locator(".tip:visible").innerText();
  for (const text of ["0.json\ncold 2.464 µs", "1.json\ncold 2.469 µs", "2.json\ncold 2.474 µs"]) assert(tip.includes(text), tip);
  for (const [file, aside] of [-8, 0, 8].entries()) {
    await area.click({ position: { ...position, x: position.x + aside } });
    assert.match(await (await reachedPanel(page)).locator(".side").innerText(), new RegExp(`^${file}.json`));
  }
});

onPage("a line keeps its colour under any filter", () => nearlyEqual({ n: [1, 2, 3, 4], variant: ["x", "y", "z"] }), async (page) => {
  /** @type {(name: string, option: string) => Promise<string[]>} */
  const looks = async (name, option) => {
    await page.getByLabel(name).and(page.locator("select")).selectOption(option);
    return page.locator(".legend i").evaluateAll((swatches) => swatches.map(({ style }) => `${style.borderTopColor} ${style.borderTopStyle}`));
  };
  const first = await looks("variant", "x");
  assert.deepEqual(await looks("variant", "y"), first);
  await looks("File", "2.json");
  assert((await plotted(page, "Cold time against n", "series-2")).pixels > 100, "the third file changed colour");
  await looks("File", "all");
  const every = await looks("variant", "all");
  assert.equal(new Set(every).size, 9);
  // Each file has the three variants in turn.
  assert.deepEqual([every[1], every[4], every[7]], first);
  assert.deepEqual(await looks("File", "1.json"), every.slice(3, 6));
});
