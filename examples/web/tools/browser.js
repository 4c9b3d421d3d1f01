// Drives the page in headless Chromium as a user would, for the tests and the benchmark.

import { chromium } from "playwright-core";
import { chromiumOptions } from "./chromium.js";
import { serve } from "./serve.js";

/** @import { Page } from "playwright-core" */
/** @import { Row } from "../page/results.js" */

/** Starts a browser, and a server for it. @param {Parameters<typeof serve>[1]} [options] */
export async function launch(options) {
  const browser = await chromium.launch(chromiumOptions());
  const { url, server } = await serve(0, options);
  browser.on("disconnected", () => server.close());
  return { browser, url };
}

/**
 * Chooses, and clicks Run.
 * @param {Page} page
 * @param {{ policy: string, scale?: string, place?: string }} choice
 */
export async function start(page, { policy, scale = "tiny", place = "page" }) {
  await page.selectOption("#scale", scale);
  await page.selectOption("#place", place);
  const listed = await page.locator("#policy option").allTextContents();
  await page.selectOption("#policy", { value: listed.includes(policy) ? policy : "" });
  if (!listed.includes(policy)) await page.fill("#typed", policy);
  await page.click("#run");
}

/**
 * Waits until the page can start a run, or throws the error that it shows.
 * @param {Page} page
 */
export async function ready(page) {
  await page.waitForSelector("#choices:enabled, #error:not(:empty)", { state: "attached", timeout: 120_000 });
  const error = await page.textContent("#error");
  if (error) throw new Error(error);
}

/**
 * Waits for the run to end, and gives its row.
 * @param {Page} page
 * @returns {Promise<Row>}
 */
export async function outcome(page) {
  await ready(page);
  return JSON.parse((await page.getAttribute("tbody tr:last-child", "data-row")) ?? "");
}

/** @param {Page} page @param {Parameters<typeof start>[1]} choice */
export async function run(page, choice) {
  await start(page, choice);
  return outcome(page);
}
