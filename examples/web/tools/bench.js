// Prints the figures of docs/web.md. The arms are interleaved, and every result is checked.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { launch, outcome, ready, run, start } from "./browser.js";

/** @import { Row } from "../page/results.js" */
/** @typedef {{ policy: string, scale: string, place: string }} Arm */

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "5" } },
});
const rounds = Number(values.rounds);
const [mode, ...policies] = positionals;
if (!["speed", "frames"].includes(mode) || !Number.isInteger(rounds) || rounds < 1) {
  console.error("usage: npm run bench -- speed|frames [--rounds N] [POLICY...]");
  process.exit(2);
}

const { browser, url } = await launch();
const page = await browser.newPage();

/** @param {string} scale @param {string[]} defaults */
const armsAt = (scale, defaults) => ["page", "worker"].flatMap((place) =>
  (policies.length ? policies : defaults).map((policy) => ({ policy, scale, place })));

/**
 * Each round starts one arm later, so that drift falls on all alike.
 * @param {Arm[]} arms
 * @param {(arm: Arm, round: number) => Promise<Row>} sample
 */
async function interleave(arms, sample) {
  const rows = arms.map(() => /** @type {Row[]} */ ([]));
  for (let round = 0; round < rounds; round++) {
    for (const turn of arms.keys()) {
      const index = (turn + round) % arms.length;
      rows[index].push(await sample(arms[index], round));
    }
  }
  return rows;
}

/** @param {Arm[]} arms */
async function wholeRuns(arms) {
  const rows = await interleave(arms, (arm) => run(page, arm));
  assert.equal(new Set(rows.flat().map((row) => row.sha256)).size, 1, "the digests differ");
  return rows;
}

/** @param {Row[]} rows @param {keyof Row} key */
function spread(rows, key) {
  const sorted = rows.map((row) => Number(row[key])).sort((a, b) => a - b);
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  const [middle, least, most] = [median, sorted[0], sorted[sorted.length - 1]].map(Math.round);
  return { median, text: Number.isNaN(median) ? "–" : `${middle} (${least}–${most})` };
}

async function speed() {
  const arms = armsAt("tiny",
    ["batch=1,idle=1ms", "batch=8,idle=1ms", "batch=16,idle=1ms", "batch=all", "bound=16ms"]);
  const rows = await wholeRuns(arms);
  console.table(arms.map(({ place, policy }, index) => {
    const first = spread(rows[arms.findIndex((arm) => arm.place === place)], "wallMs");
    const wall = spread(rows[index], "wallMs");
    return {
      place,
      policy,
      buffers: spread(rows[index], "commandBuffers").text,
      wall: wall.text,
      speed: `${(first.median / wall.median).toFixed(1)}×`,
      "p99 stop": spread(rows[index], "p99StopMs").text,
      overruns: spread(rows[index], "overruns").text,
    };
  }));
}

async function frames() {
  const arms = armsAt("small", ["batch=all", "bound=16ms"]);
  const whole = await wholeRuns(arms);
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
    buffers: spread(whole[index], "commandBuffers").text,
    wall: spread(whole[index], "wallMs").text,
    "p99 stop": spread(whole[index], "p99StopMs").text,
    overruns: spread(whole[index], "overruns").text,
    "p99 frame": spread(whole[index], "p99FrameMs").text,
    "worst frame": spread(whole[index], "worstFrameMs").text,
    cancel: spread(cancelled[index], "cancelMs").text,
  })));
}

try {
  await page.goto(url);
  await ready(page);
  await (mode === "speed" ? speed() : frames());
  console.log(`Median (least–most) of ${rounds} rounds. Times are in ms.`);
  console.log(`Headless Chromium ${browser.version()}. ${await page.textContent("#adapter")}`);
} finally {
  await browser.close();
}
