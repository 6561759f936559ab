// The HTML report in headless Chromium. `.ci/report-page` runs this. SCREENSHOTS names a folder for pictures.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { committed, slowed, swept, thousandStates } from "./inputs.js";

/** @typedef {import("playwright-core").Page} Page */

const { GPU_TIMING_BINARY, CHROMIUM, SCREENSHOTS } = process.env;
assert(GPU_TIMING_BINARY && CHROMIUM, "run this through .ci/report-page");
const folder = mkdtempSync(join(tmpdir(), "report-page-"));
const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * A test of the page for `files`. Any console message, dialog, request or sideways scrolling fails it.
 * @param {string} name
 * @param {() => object[]} files
 * @param {(page: Page) => Promise<void>} check
 * @param {import("playwright-core").BrowserContextOptions} options
 */
function onPage(name, files, check, options = {}) {
  test(name, async () => {
    const paths = files().map((file, index) => {
      writeFileSync(join(folder, `${index}.json`), JSON.stringify(file));
      return `${index}.json`;
    });
    execFileSync(String(GPU_TIMING_BINARY), ["report", ...paths, "--html", "page.html"], { cwd: folder, stdio: "pipe" });
    const url = pathToFileURL(join(folder, "page.html")).href;
    const page = await browser.newPage({ viewport: { width: 1280, height: 1100 }, offline: true, ...options });
    /** @type {string[]} */
    const events = [];
    page.on("console", (message) => events.push(message.text()));
    page.on("pageerror", (error) => events.push(String(error.stack)));
    page.on("dialog", (dialog) => events.push(dialog.message()));
    page.on("request", (request) => events.push(request.url()));
    await page.goto(url);
    assert.deepEqual(events, [url]);
    if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name.replaceAll(" ", "-")}.png`) });
    await check(page);
    assert.deepEqual(events, [url]);
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page scrolls sideways");
    await page.close();
  });
}

/**
 * The values that uPlot holds for a chart, and how many of its pixels have the colour `hue`.
 * @param {Page} page
 * @param {string} title
 */
function plotted(page, title, hue = "series-0") {
  return page.getByRole("img", { name: title }).first().evaluate((box, name) => {
    const plot = /** @type {uPlot} */ (drawn.get(box));
    const wanted = parseInt(colour(name).slice(1), 16);
    const { data } = plot.ctx.getImageData(0, 0, plot.ctx.canvas.width, plot.ctx.canvas.height);
    const pixels = data.filter((red, at) => at % 4 === 0 && ((red << 16) | (data[at + 1] << 8) | data[at + 2]) === wanted);
    const [x, ...ys] = plot.data.map((values) => Array.from(values, (value) => value ?? null));
    const [isLogX, isLogY] = [plot.scales.x, plot.scales.y].map((scale) => Number(scale.distr) === 3);
    return { x, ys, isLogX, isLogY, top: Number(plot.scales.y.max), pixels: pixels.length };
  }, hue);
}

/**
 * @param {Page} page
 * @param {string} scope
 * @param {string} name
 */
function press(page, scope, name) {
  return page.locator(scope).getByRole("button", { name }).first().click();
}

/**
 * @param {Page} page
 * @param {string} scope
 * @param {number} column From 1.
 */
function cells(page, scope, column) {
  return page.locator(`${scope} table`).first().locator(`td:nth-child(${column})`).allTextContents();
}

const run = () => [committed("results-v1.json")];

onPage("charts show the measured times", run, async (page) => {
  const time = await plotted(page, "Cold or host time against bytes", "series-1");
  assert.deepEqual(time.x, [2 ** 16, 2 ** 20, 2 ** 24, 2 ** 28]);
  assert.deepEqual(time.ys[1].map((seconds) => (Number(seconds) * 1e6).toPrecision(4)), ["3.648", "4.352", "11.39", "125.6"]);
  assert(time.isLogX && time.isLogY && time.pixels > 0);
  const rate = await plotted(page, "Throughput against bytes");
  assert.equal(rate.ys[0][3]?.toPrecision(4), "4.357e+12");
  assert(rate.top > 4.814e12, "the peak is off the chart");
  assert.equal(await page.locator("#benchmark-0 .legend span").count(), 3);
  assert.match(await page.locator("#warnings").innerText(), /Failed: CUDA_ERROR_ILLEGAL_ADDRESS spin/);

  await press(page, "#benchmark-0 .sweep", "hot");
  await press(page, "#benchmark-0 .sweep", "linear");
  const hot = await plotted(page, "Throughput against bytes");
  assert(!hot.isLogY && Math.abs(Number(hot.ys[0][3]) / (2 ** 29 / 127.3e-6) - 1) < 1e-3);
});

onPage("a row or a point shows its samples", run, async (page) => {
  const [, , chosen] = committed("results-v1.json").benchmarks[0].states;
  await page.locator('#benchmark-0 tr[data-state="2"]').press("Enter");
  const { ys } = await plotted(page, "Samples in order");
  assert(ys[0].length === 192 && ys[0].filter(Boolean).length > 185);
  // The second series has the outliers.
  ys[0].forEach((seconds, index) => {
    assert(seconds ? Math.abs(seconds / chosen.gpu_timing.samples[index] - 1) < 1e-5 : ys[1][index]);
  });
  assert((await plotted(page, "Distribution")).pixels > 100);

  const chart = page.getByRole("img", { name: "Cold or host time against bytes" });
  const position = await chart.evaluate((box) => {
    const plot = /** @type {uPlot} */ (drawn.get(box));
    return { x: plot.valToPos(2 ** 24, "x"), y: plot.valToPos(11.39e-6, "y") };
  });
  await chart.locator(".u-over").hover({ position });
  assert.match(await page.locator(".tip:visible").innerText(), /bytes=2\^24 .*opencl.*\n11.39 µs \(/);
  await chart.locator(".u-over").click({ position });
  assert.equal(await page.locator("#benchmark-0 .samples h4").innerText(), "bytes=2^24");
});

onPage("tables sort by value", () => [swept(["a"], { n: [...Array(12).keys()], m: [1, 2, 3, 4, 5, 6, 7, 8] })], async (page) => {
  await press(page, "thead", "Cold");
  const rising = await cells(page, "main", 3);
  assert.deepEqual([rising[0], rising.at(-1)], ["1.232 µs", "118.3 µs"]);
  await press(page, "thead", "Bytes/s");
  assert.deepEqual(await cells(page, "main", 3), [...rising].reverse());
  await press(page, "thead", "Bytes/s");
  assert.deepEqual(await cells(page, "main", 3), rising);
  const parsed = await page.evaluate(() => ["2^10", "~2 ms", "-3.5% to +1%", "4 kB", "1e-7", "FAILED"].map(magnitude));
  assert.deepEqual(parsed, [1024, 0.002, -3.5, 4000, 1e-7, NaN]);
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
  zipped.benchmarks[0].states[0].gpu_timing.workload.headline = { label: "Product", figure: "bytes-per-second" };
  return [zipped];
}

onPage("zipped axes are one axis of tuples, under the summary", withZippedAxes, async (page) => {
  assert.deepEqual((await plotted(page, "Cold time against (m, n)")).ys.map((ys) => ys.length), [2]);
  assert.deepEqual(await cells(page, ".best", 2), ["435.7 TB/s"]);
});

onPage("a tree sorts within each region", () => [committed("profile-v1.json")], async (page) => {
  await press(page, "thead", "Total");
  await press(page, "thead", "Total");
  assert.deepEqual(await cells(page, ".tree", 1), ["write output", "step", "forces", "prune", "upload[local]"]);
});

function withRegions() {
  const [results] = run();
  results.benchmarks[0].states[0].gpu_timing.breakdown = { calls: 100, regions: committed("profile-v1.json").regions };
  return [results];
}

onPage("a state's regions are under its table", withRegions, async (page) => {
  const row = page.getByRole("region", { name: "Regions" }).locator("tr", { hasText: "forces" });
  assert.match(await row.innerText(), /^bytes=2\^28\t {2}forces\t.*60.00 µs/);
});

onPage("ranks have a tree", () => [0, 1].map((rank) => ({ ...committed("profile-v1.json"), rank })), async (page) => {
  assert.deepEqual(await cells(page, ".tree", 3), Array(5).fill("2/2"));
});

function oldAndNew() {
  const [slower] = run();
  slower.benchmarks[0].states[0] = slowed(slower.benchmarks[0].states[0], 1.2);
  slower.benchmarks[1].states.pop();
  return [...run(), slower];
}

onPage("two files are compared", oldAndNew, async (page) => {
  assert.match(await page.locator(".outcome").innerText(), /^Regression.*1 slower.*1 removed/);
  assert.deepEqual([(await cells(page, "#comparison", 1))[0], (await cells(page, "#comparison", 2))[0]], ["slower", "+20.0%"]);
  assert((await plotted(page, "Change in each time", "bad")).pixels > 0);
  assert.equal((await plotted(page, "Cold or host time against bytes")).ys.length, 6);
});

onPage("charts follow a change of theme", run, async (page) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await page.emulateMedia({ colorScheme: "light" });
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  assert.notEqual(await background(), dark);
  assert((await plotted(page, "Distribution")).pixels > 100);
}, { colorScheme: "dark" });

const phone = { viewport: { width: 375, height: 1500 }, deviceScaleFactor: 2 };

onPage("it fits a phone", oldAndNew, async (page) => {
  const edges = await page.evaluate(() => all(document, "canvas").map((canvas) => canvas.getBoundingClientRect().right));
  assert(edges.length >= 5 && edges.every((edge) => edge > 300 && edge <= 375), String(edges));
}, phone);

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

const MARKUP = '</script><!--<img src=x onerror="alert(1)">&amp;{{ 1 }}';

function withMarkup() {
  const hostile = swept([MARKUP], { [MARKUP]: [MARKUP, "b"], n: [0, -1] });
  hostile.meta.argv = [MARKUP];
  hostile.meta.gpu_timing.devices[0].name = MARKUP;
  hostile.benchmarks[0].states[0].gpu_timing.doubts = [{ kind: "drift", message: MARKUP }];
  const profile = committed("profile-v1.json");
  profile.regions[0].path = profile.notes = [MARKUP];
  return [hostile, hostile, profile];
}

onPage("names stay text", withMarkup, async (page) => {
  await press(page, ".sweep", MARKUP);
  for (const selector of [".benchmark h2", ".sheet th", ".sheet td", ".tree td", ".tree li:nth-last-child(2)", ".samples p", "#warnings li span"]) {
    assert.equal(await page.locator(selector).first().textContent(), MARKUP, selector);
  }
  assert.equal(await page.locator("img").count(), 0);
}, phone);

function withLittle() {
  const [none, failed] = [swept([], {}), committed("results-v1.json")];
  failed.benchmarks = [{ ...failed.benchmarks[1], states: failed.benchmarks[1].states.slice(0, 2) }];
  return [none, failed, swept(["one"], {}), committed("nvbench.json")];
}

onPage("runs with little to draw still open", withLittle, async (page) => {
  assert.deepEqual(await page.locator(".benchmark h2").allTextContents(), ["spin", "one", "copy"]);
  assert.equal(await page.locator("#benchmark-1 canvas").count(), 2);
});
