// The recipes of the manual, from the packed tarball.

import assert from "node:assert/strict";
import { copyFileSync, mkdirSync } from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { build } from "vite";
import { findModel, MINILM } from "../tools/models.js";
import { launch } from "../tools/site.js";
import { here, project, run, snippetsOf, write } from "./project.js";

for (const snippet of snippetsOf("../../docs/recipes.md")) write(/^\/\/ (\S+)/.exec(snippet)[1], snippet);
copyFileSync(path.join(here, "tests/page/kit.js"), path.join(project, "kit.js"));
write("work.js", `import { incrementer, newDevice, read, storage } from "./kit.js";
  export async function work() {
    const device = await newDevice();
    const [a, b, increment] = [storage(device, 16384), storage(device, 16384), incrementer(device, 4000)];
    device.queue.submit([increment(a, b), increment(b, a)]);
    return [...new Set(await read(device, a))];
  }`);
mkdirSync(path.join(project, "dist"));

const { browser, open } = await launch({ "/project/": project, [`/models/${MINILM}/`]: await findModel(MINILM) });
const timeout = 600_000;
after(() => browser.close());

/** What the page logs first. */
async function logged(address) {
  const { page, errors } = await open();
  const message = page.waitForEvent("console", { predicate: (it) => it.type() === "log", timeout });
  await page.goto(new URL(address, page.url()).href);
  const values = await Promise.all((await message).args().map((value) => value.jsonValue()));
  assert.deepEqual(errors, []);
  await page.close();
  return values;
}

for (const [name, script] of [["Vite", "main.js"], ["a worker", "page.js"]]) {
  test(name, { timeout }, async () => {
    write("index.html", `<!doctype html><progress></progress><script type="module" src="./${script}"></script>`);
    await build({ root: project, base: "./", logLevel: "error" });
    const [result, report] = await logged("/project/dist/index.html");
    assert.deepEqual([result, report.slices > 0], [[2], true]);
  });
}

test("transformers.js", { timeout }, async () => {
  const imports = { qslice: "/project/node_modules/qslice/dist/index.js", "@huggingface/transformers": "/node_modules/@huggingface/transformers/dist/transformers.min.js" };
  write("index.html", `<!doctype html><script type="importmap">${JSON.stringify({ imports })}</script><script type="module">
    import { env } from "@huggingface/transformers";
    Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "/models/", useBrowserCache: false, useWasmCache: false });
    env.backends.onnx.wasm.wasmPaths = "/node_modules/@huggingface/transformers/node_modules/onnxruntime-web/dist/";
    await import("./embed.js");
  </script>`);
  const [dims, report] = await logged("/project/index.html");
  assert.deepEqual([dims, report.batches > 0], [[1, 384], true]);
});

test("Deno", { timeout }, () => {
  const [result, report] = JSON.parse(run(path.join(here, "node_modules/.bin/deno"), ["run", "--unstable-webgpu", "script.js"]));
  assert.deepEqual([result, report.slices > 0, report.warnings], [[2], true, []]);
});
