// What the demo, the tests and the benchmark serve, and a browser for it.

import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { chromiumOptions } from "../../../examples/web/tools/chromium.js";
import { serve } from "../../../examples/web/tools/serve.js";

const folder = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** The options of a server that sends no special headers. @param {Record<string, string>} [more] */
export function site(more) {
  return { isolated: false, folders: { "/example/": folder("../../../examples/web/page"), "/": folder(".."), ...more } };
}

/** Starts Chromium and a server. `open` gives a page on which `call("module.name", ...args)` runs a function of tests/page. */
export async function launch(folders) {
  const { url, server } = await serve(0, site(folders));
  const browser = await chromium.launch(chromiumOptions());
  browser.on("disconnected", () => server.close());
  async function open(address = "tests/page/index.html") {
    const page = await browser.newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    await page.goto(url + address);
    const call = (name, ...args) => page.evaluate(async ([[module, name], args]) => {
      return (await import(`/tests/page/${module}.js`))[name](...args);
    }, [name.split("."), args]);
    return { page, call, errors };
  }
  return { browser, open };
}
