// The example's page, used as a visitor would.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { launch, outcome, run, start } from "../tools/browser.js";

const { browser, url } = await launch();
after(() => browser.close());

/** @param {import("node:test").TestContext} t @param {() => void} [prepare] Runs in the page first. */
async function visit(t, prepare) {
  const page = await browser.newPage();
  /** @type {Error[]} */
  const uncaught = [];
  page.on("pageerror", (error) => uncaught.push(error));
  t.after(async () => {
    await page.close();
    assert.deepEqual(uncaught, []);
  });
  if (prepare) await page.addInitScript(prepare);
  // The animation would take much of a software adapter, so only one test has it.
  await page.goto(t.name.startsWith("a lost device") ? url : `${url}?still`);
  return page;
}

/** @type {string | undefined} */
let digest;

/** Every whole run at the tiny scale, in any test, has the first one's digest. */
function assertWhole(/** @type {import("../page/results.js").Row} */ row) {
  assert.deepEqual([row.quanta, row.dispatches], [2553, 6833]);
  assert.match(row.sha256 ?? "", /^[0-9a-f]{64}$/);
  assert.equal(row.sha256, (digest ??= row.sha256));
}

test("the comparison checks the bits, runs its rounds and gives a receipt", async (t) => {
  const page = await visit(t);
  await page.selectOption("#place", "worker");
  await page.fill("#seconds", "1");
  await page.click("#compare");
  assertWhole(await outcome(page));
  assert.match((await page.textContent("#verdict")) ?? "", /Rounds: 24.*Conclusion: /s);
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#receipt")]);
  const { arms, outcome: verdict, adapter } = JSON.parse(await readFile(await download.path(), "utf8"));
  assert.deepEqual([0, 1, 2].map((arm) => arms[arm].structure.command_buffers), [2553, 320, 160]);
  assert.deepEqual([0, 1, 2].map((arm) => verdict.candidates[arm].exact), [true, true, true]);
  assert.equal(verdict.order, "balanced");
  assert.match(adapter, /software adapter|GPU/);
});

for (const place of ["page", "worker"]) {
  test(`the published arms give their counts, and all policies one digest (${place})`, async (t) => {
    const page = await visit(t);
    for (const [batch, buffers, idle] of [[1, 2553, 2552], [8, 320, 319], [16, 160, 159]]) {
      const row = await run(page, { policy: `batch=${batch},idle=1ms`, place });
      assert.deepEqual([row.commandBuffers, row.requestedIdleMs], [buffers, idle]);
      assertWhole(row);
    }
    for (const policy of ["bound=16ms", "batch=all", "batch=32,depth=2"]) {
      assertWhole(await run(page, { policy, place }));
    }
    assert.equal(page.workers().length, place === "worker" ? 1 : 0);
    assert.equal(await page.textContent("tbody tr td:last-child"), digest);
    assert.equal(await page.getAttribute("#progress", "value"), "1");
  });

  test(`a click on Cancel stops the run, and the next run is whole (${place})`, async (t) => {
    const page = await visit(t);
    assertWhole(await run(page, { policy: "batch=all", place }));
    for (const choice of [{ policy: "bound=16ms", scale: "small" }, { policy: "batch=1,idle=1ms" }]) {
      await start(page, { ...choice, place });
      await page.waitForSelector('#progress:not([value="0"])');
      await page.click("#cancel");
      const row = await outcome(page);
      assert(row.quanta > 0 && row.quanta < 2553, `${row.quanta} quanta ran`);
      assert.equal(row.sha256, undefined);
      assert.equal(typeof row.cancelMs, "number");
      assert.match(await page.innerText("#status"), /^Cancelled after/);
    }
    assertWhole(await run(page, { policy: "bound=16ms", place }));
  });
}

test("a bounded run finishes although no timer ever fires", async (t) => {
  const page = await visit(t, () => Object.assign(window, { setTimeout: () => 0 }));
  assertWhole(await run(page, { policy: "batch=all" }));
  assertWhole(await run(page, { policy: "bound=16ms" }));
});

test("a lost device is shown, and the next run gets a new one", async (t) => {
  const page = await visit(t, () => {
    const { requestDevice } = GPUAdapter.prototype;
    GPUAdapter.prototype.requestDevice = async function (descriptor) {
      const device = await requestDevice.call(this, descriptor);
      addEventListener("lose", () => device.destroy());
      return device;
    };
  });
  await start(page, { policy: "batch=1,idle=1ms" });
  await page.waitForSelector('#progress:not([value="0"])');
  await page.evaluate(() => dispatchEvent(new Event("lose")));
  await assert.rejects(outcome(page), /good through .* the device was lost/);
  assert.equal(await page.locator("tbody tr").count(), 0);
  assertWhole(await run(page, { policy: "bound=16ms" }));
});

test("a policy that doesn't parse is explained, as text", async (t) => {
  const page = await visit(t);
  await page.selectOption("#policy", { value: "" });
  await page.fill("#typed", "<b>bold</b>");
  assert.match(await page.innerText("#policy-error"), /<b>bold<\/b>/);
  assert.equal(await page.locator("b").count(), 0);
  assert(await page.isDisabled("#run"));
  await page.fill("#typed", "bound=8ms");
  assert.equal(await page.textContent("#policy-error"), "");
  assert(await page.isEnabled("#run"));
});

/** @type {[string, () => void, RegExp][]} */
const MISSING = [
  ["WebGPU", () => Reflect.deleteProperty(Navigator.prototype, "gpu"), /has no WebGPU/],
  ["an adapter", () => (GPU.prototype.requestAdapter = async () => null), /found no adapter/],
];
for (const [what, remove, message] of MISSING) {
  test(`a browser without ${what} is told so`, async (t) => {
    const page = await visit(t, remove);
    assert.match(await page.locator("#error:visible").innerText(), message);
    assert(await page.isDisabled("#run"));
  });
}

test("the page measures its device, and offers the file", async (t) => {
  const page = await visit(t);
  await page.selectOption("#place", "worker");
  await page.click("#measure-device");
  await page.waitForSelector("#device:visible", { timeout: 120_000 });
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#device-file")]);
  const device = JSON.parse(await readFile(await download.path(), "utf8"));
  assert.deepEqual([device.format, device.version], ["qslice device", 1]);
  assert(device.encode_ms > 0 && device.clock_ms > 0);
});
