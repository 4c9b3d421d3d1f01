// Times the three.js demo in Chromium, plain and with a background queue, in interleaved rounds.
//
// node tools/three.js [--rounds 5] [--seconds 6]

import assert from "node:assert/strict";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { interleaved, spread } from "../../../examples/web/tools/figures.js";
import { launch } from "./site.js";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "5" }, seconds: { type: "string", default: "6" } } });
const [rounds, seconds] = [values.rounds, values.seconds].map(Number);
const { browser, open } = await launch();

/** A software adapter runs on the processors, so their idle share is the time that frames leave. */
async function freeShare() {
  const sums = () => [(it) => it.idle, (it) => it.idle + it.user + it.sys + it.nice + it.irq].map((of) => cpus().reduce((sum, cpu) => sum + of(cpu.times), 0));
  const [before, , after] = [sums(), await sleep(500 * seconds), sums()];
  return (after[0] - before[0]) / (after[1] - before[1]);
}

const results = [[], []];
for (const { arm } of interleaved(2, rounds)) {
  const { page, call, errors } = await open(`demo/three.html${arm ? "" : "?off"}`);
  const run = await call("three.measure", seconds);
  const free = await freeShare();
  const digests = await call("three.results", 3);
  const alone = await call("three.rateAlone", seconds / 2);
  results[arm].push({ ...run, ...digests, onTime: 100 * run.onTime, idleOnTime: 100 * run.idleOnTime, ms: 1000 / run.rate, aloneMs: 1000 / alone, free: 100 * free });
  assert.deepEqual(errors, []);
  await page.close();
}
await browser.close();
assert.equal(new Set(results.flat().map((run) => run.picture + run.output)).size, 1, "the pixels or the output differ");
results.forEach((rows, arm) => {
  console.log(`${arm ? "With qslice" : "Plain"}: ${spread(rows, "onTime")}% of frames on time, and ${spread(rows, "idleOnTime")}% when idle. ` +
    `An inference takes ${spread(rows, "ms")} ms, and ${spread(rows, "aloneMs")} with no frames. Idle frames leave ${spread(rows, "free")}% of the time.`);
});
const shares = results[1].map((run, round) => ({ share: (1e4 * results[0][round].aloneMs) / run.ms / results[0][round].free }));
console.log(`The model gets ${spread(shares, "share")}% of the time that frames leave.`);
