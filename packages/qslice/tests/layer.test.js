// The virtual queue in Chromium.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "../tools/site.js";
import { cases } from "./page/all-cases.js";

const { browser, open } = await launch();
after(() => browser.close());

async function call(...args) {
  const { page, call, errors } = await open();
  const result = await call(...args);
  await page.close();
  assert.deepEqual(errors, []);
  return result;
}

for (const name of Object.keys(cases)) test(name, { timeout: 120_000 }, () => call("all-cases.run", name));

test("it works in a worker", { timeout: 120_000 }, async () => {
  for (const name of Object.keys(cases).filter((name) => /^(a long dispatch|install|a canvas)/.test(name))) {
    assert.equal(await call("all-cases.runInWorker", name), "done");
  }
});

test("random programs give the same bytes, errors and order of promises", { timeout: 7_200_000 }, async (t) => {
  const seeds = Array.from({ length: Number(process.env.SEEDS ?? 40) }, (_, seed) => Number(process.env.FIRST_SEED ?? 0) + seed);
  const totals = { slices: 0, errors: 0 };
  // A page for each few, since the browser is slow to free what they create.
  for (let at = 0; at < seeds.length; at += 50) {
    const counts = await call("programs.compare", seeds.slice(at, at + 50));
    for (const name in totals) totals[name] += counts[name];
  }
  t.diagnostic(JSON.stringify(totals));
  assert(totals.slices > seeds.length && totals.errors > seeds.length);
});

test("random render passes, indirect dispatches and copies give the same bytes in slices", { timeout: 7_200_000 }, async () => {
  const count = Number(process.env.SEEDS ?? 24);
  for (let at = 0; at < count; at += 12) await call("cuts.compareCuts", Array.from({ length: 12 }, (_, seed) => at + seed));
});

test("a page whose policy forbids WebAssembly is told what to allow", { timeout: 120_000 }, async () => {
  const { page } = await open("tests/page/strict.html");
  const message = await page.evaluate(() => import("/dist/index.js").then((it) => it.install({ stopWithin: 16 })).catch((error) => error.message));
  assert.match(message, /^qslice.*'wasm-unsafe-eval'/);
  await page.close();
});
