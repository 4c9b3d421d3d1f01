// Takes the figures of the README, in interleaved rounds. Every run's output is checked against the plain one.

import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { abortsBesideOthers } from "./aborts.js";
import { findModel, MINILM } from "./models.js";
import { launch } from "./site.js";
import { timesToStop } from "./stop-button.js";

const { positionals: [mode], values } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "10" },
    bounds: { type: "string", default: "50,16" },
    only: { type: "string", default: "" },
  },
});
const rounds = Number(values.rounds);
const bounds = values.bounds.split(",").map(Number);
const RUNTIMES = [["ONNX Runtime, JSEP, MiniLM", 32], ["ONNX Runtime, native, MiniLM", 32], ["TensorFlow.js, convnet", 96], ["Even work"]]
  .filter(([name]) => name.includes(values.only));

const percentile = (list, share) => list.toSorted((a, b) => a - b)[Math.ceil(share * list.length) - 1];
const round = (value, digits = 0) => value && Number(value.toFixed(digits));

/** Gives a row for the plain arm and one for each bound. */
async function compare(name, load, work) {
  const arms = [];
  for (const bound of [undefined, ...bounds]) {
    const { page, call } = await open();
    await load(call, bound);
    const cold = await call("bench.alone");
    await call("bench.alone");
    if (bound) await call("runtimes.report", true);
    arms.push({ page, call, bound, cold, runs: [] });
  }
  for (let count = 0; count < rounds; count++) {
    for (const arm of count % 2 ? arms.toReversed() : arms) arm.runs.push(await arm.call(`bench.${work}`));
  }
  const rows = [];
  for (const { page, call, bound, cold, runs } of arms) {
    for (const { digest } of [cold, ...runs]) assert.equal(digest, arms[0].cold.digest);
    const report = bound && (await call("runtimes.report"));
    const [walls, samples] = [runs.map((run) => run.wall), runs.flatMap((run) => run.samples ?? [])];
    rows.push({
      name,
      bound: bound ?? "plain",
      cold: round(cold.wall),
      wall: round(percentile(walls, 0.5)),
      ratio: round(percentile(walls.map((wall, index) => wall / arms[0].runs[index].wall), 0.5), 3),
      ...(report && { batches: report.batches, "p99 stop": round(report.stopTime.p99, 1) }),
      ...(work === "besideSmallJobs" && { "p99 wait": round(percentile(samples, 0.99), 1) }),
      ...(work === "besideCanvas" && { "frames a second": round((1000 * samples.length) / walls.reduce((a, b) => a + b), 1) }),
    });
    await page.close();
  }
  return rows;
}

async function eachRuntime(measure) {
  const rows = [];
  for (const [name, size] of RUNTIMES) rows.push(await measure(name, (call, bound) => (size ? call("runtimes.load", name, size, bound) : call("bench.loadEven", bound))));
  return rows.flat();
}

const spread = (times) => ({ median: round(percentile(times, 0.5), 1), p95: round(percentile(times, 0.95), 1), longest: round(percentile(times, 1), 1) });

async function aborts() {
  const rows = [];
  for (const [name] of RUNTIMES.filter(([name]) => name.startsWith("ONNX"))) {
    const { times, leastFrameRate } = await abortsBesideOthers(open, name, rounds, bounds[0]);
    const within = times.filter((time) => time <= bounds[0]).length;
    rows.push({ name: `${name}, and TensorFlow.js`, within, ...spread(times), "least frames a second": round(leastFrameRate) });
  }
  return rows;
}

async function stopButton() {
  return Object.entries(await timesToStop(rounds, 0.9, bounds[0])).map(([way, times]) => ({ way, ...spread(times) }));
}

async function jobs() {
  const { call } = await open();
  const rows = [];
  for (const isShared of [false, true]) {
    const [few, many] = [[], []];
    for (let count = 0; count <= rounds; count++) {
      few.push(await call("bench.perJob", 20, isShared, bounds[0]));
      many.push(await call("bench.perJob", 2000, isShared, bounds[0]));
    }
    const median = (list) => round(percentile(list.slice(1), 0.5), 3);
    rows.push({ "one buffer": isShared, "ms a job, of 20": median(few), "of 2,000": median(many), ratio: median(many.map((time, index) => time / few[index])) });
  }
  return rows;
}

async function memory() {
  const { page, call } = await open();
  const session = await page.context().newCDPSession(page);
  await call("runtimes.load", "TensorFlow.js, convnet", 8, bounds[0]);
  const rows = [];
  for (let done = 250; done <= 1250; done += 250) {
    await call("bench.repeat", 250);
    await session.send("HeapProfiler.collectGarbage");
    const { usedSize, backingStorageSize } = await session.send("Runtime.getHeapUsage");
    rows.push({ inferences: done, "heap kB": round(usedSize / 1000), "array buffers kB": round(backingStorageSize / 1000) });
  }
  return rows;
}

const workOf = (work) => () => eachRuntime((name, load) => compare(name, load, work));
const MODES = {
  speed: workOf("alone"),
  waits: workOf("besideSmallJobs"),
  tasks: workOf("besideLongTasks"),
  busy: workOf("halfBusy"),
  frames: workOf("besideCanvas"),
  trivial: () => compare("5,000 trivial dispatches", (call, bound) => call("bench.loadTrivial", bound), "alone"),
  aborts,
  stop: stopButton,
  jobs,
  memory,
};
if (!Object.hasOwn(MODES, mode) || !(rounds >= 1) || !bounds.every((bound) => bound > 0)) {
  console.error(`usage: npm run bench -- ${Object.keys(MODES).join("|")} [--rounds N] [--bounds MS,MS] [--only NAME]`);
  process.exit(2);
}
const { browser, open } = await launch({ "/model/": await findModel(MINILM) });
try {
  console.table(await MODES[mode]());
} finally {
  await browser.close();
}
