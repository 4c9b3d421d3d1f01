// The library in a browser. The cases and their assertions are in src/cases.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "../tools/browser.js";
import { HEADERS } from "../tools/serve.js";
import { denyMemory, refuseMaps, stallMaps, stopTimers } from "./sabotage.js";

/** @import { Page } from "playwright-core" */
/** @typedef {keyof typeof import("../page/pkg/cases/qslice_web.js")} Case */

const { browser, url } = await launch();
after(() => browser.close());

/**
 * A test on a blank page. A panic, an error that escapes qslice's scopes or a hang fails it.
 * @param {string} name
 * @param {(page: Page, t: import("node:test").TestContext) => Promise<unknown>} body
 */
function check(name, body) {
  test(name, { timeout: 120_000 }, async (t) => {
    const page = await browser.newPage();
    t.after(() => page.close());
    await page.route(url, (route) => route.fulfill({ headers: HEADERS, contentType: "text/html", body: "" }));
    await page.goto(`${url}?still`);
    await page.evaluate(() => {
      const { requestDevice } = GPUAdapter.prototype;
      GPUAdapter.prototype.requestDevice = async function (descriptor) {
        const device = await requestDevice.call(this, descriptor);
        device.onuncapturederror = ({ error }) => console.error(`uncaptured: ${error.message}`);
        return device;
      };
    });
    const complaint = new Promise((_, reject) => {
      page.on("pageerror", reject);
      page.on("console", (line) => line.type() === "error" && reject(new Error(line.text())));
    });
    await Promise.race([body(page, t), complaint]);
  });
}

/** @param {Page} page @param {Case} name @param {unknown[]} args */
function call(page, name, ...args) {
  return page.evaluate(async ({ module, name, args }) => {
    const cases = await import(module);
    await cases.default();
    return cases[name](...args);
  }, { module: "/pkg/cases/qslice_web.js", name, args });
}

for (const [policy, later] of [["batch=4", false], ["batch=4,depth=3"], ["batch=4,depth=unbounded", true]]) {
  check(`an invalid dispatch names its batch, and spares later jobs (${policy})`, (page) =>
    call(page, "invalid_dispatch", policy, later));
}

for (const policy of ["batch=4", "batch=4,depth=3", "batch=all", "bound=16ms"]) {
  check(`a device that is destroyed in mid-run fails every job (${policy})`, (page) =>
    call(page, "destroyed_device", policy));
}

// The first two batches leave two completion buffers to reuse, so a new one is due at the third after them.
for (const [buffer, good] of [["staging", 8], ["completion", 16], ["readback", 49]]) {
  check(`no memory for a ${buffer} buffer fails that job alone`, async (page) =>
    call(page, "denied_memory", await page.evaluateHandle(denyMemory, `qslice ${buffer}`), good));
}

check("a read that can't be mapped fails that job alone", async (page) =>
  call(page, "denied_memory", await page.evaluateHandle(refuseMaps, "qslice readback"), 49));

check("a device that maps nothing counts as lost", async (page) =>
  call(page, "no_map_succeeds", await page.evaluateHandle(refuseMaps, "")));

for (const policy of ["batch=4", "bound=16ms"]) {
  check(`a hang ends at the wait limit (${policy})`, async (page) =>
    call(page, "hang", await page.evaluateHandle(stallMaps), policy));
}

for (const policy of ["batch=1", "batch=all", "bound=16ms"]) {
  check(`an upload keeps its place (${policy})`, (page) => call(page, "ordered_upload", policy));
  check(`a divisible quantum covers its range (${policy})`, (page) => call(page, "divisible_quantum", policy));
}

check("a dropped future loses and repeats nothing", (page) => call(page, "dropped_futures"));

check("two jobs share one bound", (page) => call(page, "two_jobs", "bound=16ms", 300));

// Where the latency varies by more than the bound, the scheduler holds batches back from an empty
// queue, for up to the longest latency.
for (const { latencies, each } of [{ latencies: [], each: 20 }, { latencies: [30], each: 20 }, { latencies: [100, 200, 150], each: 2 }]) {
  check(`bounded jobs finish although no timer ever fires (${latencies.join(", ") || 0} ms more latency)`, async (page) => {
    await page.evaluate(stopTimers, latencies);
    await call(page, "two_jobs", "bound=16ms", each);
  });
}

check("a frame job runs from requestAnimationFrame", (page) => call(page, "frame_job"));

check("a bounded job reads timestamps where there are any", async (page, t) => {
  const stamps = await page.evaluateHandle(() => {
    const { getMappedRange } = GPUBuffer.prototype;
    const stamps = { read: 0 };
    GPUBuffer.prototype.getMappedRange = function (...args) {
      if (this.label === "qslice timestamps") stamps.read++;
      return getMappedRange.apply(this, args);
    };
    return stamps;
  });
  if (!(await call(page, "timestamps"))) return t.skip("the adapter has no timestamps");
  assert((await stamps.jsonValue()).read > 0);
});
