// The virtual queue in Chromium.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "../tools/site.js";
import { cases } from "./page/cases.js";

const { browser, open } = await launch();
after(() => browser.close());

async function call(...args) {
  const { page, call, errors } = await open();
  const result = await call(...args);
  await page.close();
  assert.deepEqual(errors, []);
  return result;
}

for (const name of Object.keys(cases)) test(name, { timeout: 120_000 }, () => call("cases.run", name));

test("it works in a worker", { timeout: 120_000 }, async () => {
  for (const name of Object.keys(cases).filter((name) => /^(a long dispatch|install|a canvas)/.test(name))) {
    assert.equal(await call("cases.runInWorker", name), "done");
  }
});

test("random programs give the same bytes, errors and order of promises", { timeout: 1_800_000 }, async (t) => {
  const seeds = Array.from({ length: Number(process.env.SEEDS ?? 40) }, (_, seed) => seed);
  const totals = await call("programs.compare", seeds);
  t.diagnostic(JSON.stringify(totals));
  assert(totals.slices > seeds.length && totals.errors > seeds.length);
});
