// Times each kind of long work in Chromium, plain and bounded, in interleaved rounds.
//
// node tools/cuts.js [--rounds 5] [--bound 50] [--load 350] [KIND | canvas]...

import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { interleaved, spread, wallRatio } from "../../../examples/web/tools/figures.js";
import { launch } from "./site.js";

const option = (value) => ({ type: "string", default: value });
const { values, positionals } = parseArgs({ allowPositionals: true, options: { rounds: option("5"), bound: option("50"), load: option("350") } });
const [rounds, bound, load] = [values.rounds, values.bound, values.load].map(Number);
const { browser, open } = await launch();

/** Gives the results of the plain arm, and those of the bounded one. */
async function arms(run) {
  const results = [[], []];
  for (const { arm } of interleaved(2, rounds)) {
    const { page, call, errors } = await open();
    results[arm].push(await run(call, arm ? bound : undefined));
    assert.deepEqual(errors, []);
    await page.close();
  }
  return results;
}

const kinds = positionals.length > 0 ? positionals : ["even", "fractal", "hot spot", "turns long", "indirect", "fragment", "50 draws", "copies", "canvas"];
for (const kind of kinds) {
  if (kind === "canvas") {
    const results = await arms((call, stopWithin) => call("long-work.framesBeside", load, stopWithin));
    const rates = (rows) => `${spread(rows, "beside")} frames a second, ${spread(rows, "idle")} idle, and the pass takes ${spread(rows, "wallMs")} ms`;
    console.log(`A canvas beside a render pass. Plain: ${rates(results[0])}. Bounded: ${rates(results[1])}`);
    continue;
  }
  const results = await arms((call, stopWithin) => call("long-work.measure", kind, load, stopWithin, 3));
  assert.equal(new Set(results.flat().map((runs) => runs.map((run) => run.bits).join())).size, 1, `${kind} gives other bits`);
  const figures = (from, to) => {
    const [plain, bounded] = results.map((arm) => arm.flatMap((runs) => runs.slice(from, to)));
    return `plain ${spread(plain, "wallMs")} ms, wall ${wallRatio(bounded, plain)}, longest stop ${spread(bounded, "longest")} ms`;
  };
  console.log(`${kind}. First run: ${figures(0, 1)}. Later: ${figures(1)}`);
}
await browser.close();
