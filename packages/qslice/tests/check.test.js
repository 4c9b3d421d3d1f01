// The check page, as the one file that the build writes.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { callInFirefox } from "../../../examples/web/tools/firefox.js";
import { launch, site } from "../tools/site.js";

const { browser, open } = await launch();
const timeout = 600_000;
after(() => browser.close());

async function outcome(search, bound) {
  const { page, errors } = await open(`qslice-check.html?rounds=1&${search}`);
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  page.setDefaultTimeout(timeout);
  await page.waitForSelector("#run:enabled");
  await page.fill("#bound", bound);
  await page.click("#run");
  await page.waitForSelector("#share:visible, #error:not(:empty)");
  const text = [await page.textContent("#error"), await page.textContent("#status"), await page.inputValue("#markdown")].join("");
  assert.deepEqual([errors, requests], [[], []]);
  await page.close();
  return text;
}

test("it passes in Chromium, and requests nothing", { timeout }, async () => {
  assert.match(await outcome("length=100", "50"), /^Passed.*(\| same \|.*){6}/s);
});

test("a planted wrong bit fails it, and work that runs whole misses the bound", { timeout }, async () => {
  assert.match(await outcome("length=100&plant&whole", "1"), /^Failed.*one long dispatch \| DIFFERENT \| missed/s);
});

test("it passes in Firefox", { timeout }, async (t) => {
  const inPage = async () => {
    const frame = document.documentElement.appendChild(Object.assign(document.createElement("iframe"), { src: "/qslice-check.html?rounds=1&length=100" }));
    const until = async (selector) => {
      while (!frame.contentDocument?.querySelector(selector)) await new Promise((resolve) => setTimeout(resolve, 100));
      return frame.contentDocument.querySelector(selector);
    };
    (await until("#run:enabled, #error:not(:empty)")).click();
    await until("#share:not([hidden]), #error:not(:empty)");
    return (await until("#form")).textContent + (await until("#markdown")).value;
  };
  assert.match(await callInFirefox(inPage, null, t.signal, site()), /Passed.*(\| same \|.*){6}/s);
});
