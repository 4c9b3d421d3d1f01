// Prints the figures of docs/performance.md. The arms are interleaved, and every result is checked.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { launch, outcome, ready, run, start } from "./browser.js";
import { interleaved, spread, wallRatio } from "./figures.js";
import { runInFirefox } from "./firefox.js";
import { spinOnEveryCore, startLongTasks } from "./load.js";

/** @import { Worker } from "node:worker_threads" */
/** @import { Page } from "playwright-core" */
/** @import { Row } from "../page/results.js" */
/** @typedef {{ policy: string, scale: string, place: string }} Arm */

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "5" },
    scale: { type: "string" },
    "no-isolation": { type: "boolean" },
    case: { type: "string", default: "still,animated,tasks,busy" },
    place: { type: "string", default: "page,worker" },
  },
});
const rounds = Number(values.rounds);
const [mode, ...policies] = positionals;
const cases = values.case.split(",");
const areKnown = cases.every((name) => ["still", "animated", "tasks", "busy"].includes(name));
if (!areKnown || !["speed", "frames", "firefox"].includes(mode) || !Number.isInteger(rounds) || rounds < 1) {
  console.error("usage: npm run bench -- speed|frames|firefox [--rounds N] [--scale SCALE] [--no-isolation] " +
    "[--case still,animated,tasks,busy] [--place page,worker] [POLICY...]");
  process.exit(2);
}

/** @param {string} scale @param {string[]} defaults */
const armsAt = (scale, defaults, places = values.place.split(",")) => places.flatMap((place) =>
  (policies.length ? policies : defaults).map((policy) => ({ policy, scale: values.scale ?? scale, place })));

/** @param {Arm[]} arms @param {(arm: Arm, round: number) => Promise<Row>} sample */
async function interleave(arms, sample) {
  const rows = arms.map(() => /** @type {Row[]} */ ([]));
  for (const { arm, round } of interleaved(arms.length, rounds)) rows[arm].push(await sample(arms[arm], round));
  return rows;
}

/** @param {{ sha256?: string }[]} rows */
const assertOneDigest = (rows) => assert.equal(new Set(rows.map((row) => row.sha256)).size, 1, "the digests differ");

/** @param {Page} page @param {Arm[]} arms */
async function wholeRuns(page, arms) {
  const rows = await interleave(arms, (arm) => run(page, arm));
  assertOneDigest(rows.flat());
  return rows;
}

/** @param {Page} page */
async function speed(page) {
  const arms = armsAt("tiny", ["batch=1,idle=1ms", "batch=16,idle=1ms", "batch=24,depth=2", "batch=all", "bound=16ms"]);
  const rows = await wholeRuns(page, arms);
  console.table(arms.map(({ place, policy }, index) => {
    const last = arms.findLastIndex((arm) => arm.place === place);
    return {
      place,
      policy,
      buffers: spread(rows[index], "commandBuffers"),
      wall: spread(rows[index], "wallMs"),
      "last arm ÷ this": wallRatio(rows[last], rows[index]),
      "p99 stop": spread(rows[index], "p99StopMs"),
      "p99 delay": spread(rows[index], "latencyP99Ms"),
      "p99 frame": spread(rows[index], "p99FrameMs"),
    };
  }));
}

/** @param {Page} page */
async function frames(page) {
  const arms = armsAt("small", ["batch=all", "bound=16ms"]);
  const whole = await wholeRuns(page, arms);
  const shortest = Math.min(...whole.flat().map((row) => row.wallMs));
  const cancelled = await interleave(arms, async (arm, round) => {
    const box = await page.locator("#cancel").boundingBox();
    assert(box);
    await start(page, arm);
    await page.waitForSelector("#cancel:enabled");
    await sleep(shortest * (0.1 + (0.4 * (round + 0.5)) / rounds));
    // page.click would first wait for frames, which a big batch may hold up.
    await page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
    const row = await outcome(page);
    assert(row.cancelMs, "the run ended before the click");
    return row;
  });
  console.table(arms.map(({ place, policy }, index) => ({
    place,
    policy,
    buffers: spread(whole[index], "commandBuffers"),
    wall: spread(whole[index], "wallMs"),
    "p99 stop": spread(whole[index], "p99StopMs"),
    overruns: spread(whole[index], "overruns"),
    "p99 frame": spread(whole[index], "p99FrameMs"),
    "worst frame": spread(whole[index], "worstFrameMs"),
    cancel: spread(cancelled[index], "cancelMs"),
  })));
}

/** Whole runs, and then the last arm cancelled at moments that are spread over its first second. */
async function firefox() {
  const arms = armsAt("small", ["batch=all", "bound=50ms"], ["page"]);
  const order = [...interleaved(arms.length, rounds)];
  const cancels = Array.from({ length: 5 * rounds }, (_, index) =>
    ({ ...arms[arms.length - 1], cancelAfterMs: 200 + (160 * index) / rounds }));
  const { browser, results } = await runInFirefox([...order.map(({ arm }) => arms[arm]), ...cancels]);
  const rows = arms.map((_, index) => results.filter((_, at) => order[at]?.arm === index));
  assertOneDigest(rows.flat());
  console.table(arms.map(({ policy }, index) => ({
    policy,
    buffers: spread(rows[index], "commandBuffers"),
    wall: spread(rows[index], "wallMs"),
    "last arm ÷ this": wallRatio(rows[arms.length - 1], rows[index]),
    "p99 stop": spread(rows[index], "p99StopMs"),
    "p99 delay": spread(rows[index], "latencyP99Ms"),
    overruns: spread(rows[index], "overruns"),
  })));
  const cancelled = results.slice(order.length).filter((row) => !row.sha256);
  console.log(`${cancelled.length} cancels of the last arm took ${spread(cancelled, "cancelMs")}.`);
  console.log(`Headless ${browser}. The digest is ${results[0].sha256}.`);
}

/** @param {string} name How the page and the machine are loaded. */
async function chromium(name) {
  const { browser, url } = await launch({ isolated: !values["no-isolation"] });
  /** @type {Worker[]} */
  const spinners = [];
  try {
    const page = await browser.newPage();
    await page.goto(name === "animated" ? url : `${url}?still`);
    await ready(page);
    if (name === "tasks") await page.evaluate(startLongTasks);
    if (name === "busy") spinners.push(...spinOnEveryCore());
    console.log(`Case: ${name}`);
    await (mode === "speed" ? speed(page) : frames(page));
    console.log(`Headless Chromium ${browser.version()}. ${await page.textContent("#adapter")}`);
  } finally {
    await Promise.all([browser.close(), ...spinners.map((spinner) => spinner.terminate())]);
  }
}

if (mode === "firefox") await firefox();
else for (const name of mode === "speed" ? cases : ["animated"]) await chromium(name);
console.log(`Median (least–most) of ${rounds} rounds. Times are in ms.`);
