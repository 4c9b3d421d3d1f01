// The packed tarball in a fresh project, and the demo.

import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { build } from "esbuild";
import { findModel, MINILM } from "../tools/models.js";
import { launch } from "../tools/site.js";
import { here, project, run, snippetsOf, tarball, write } from "./project.js";

const { browser, open } = await launch({ "/project/": project, "/model/": await findModel(MINILM) });
const timeout = 600_000;
after(() => browser.close());

const snippets = snippetsOf("README.md");

test("it is small, and has no dependency", (t) => {
  t.diagnostic(`${statSync(tarball).size} bytes`);
  assert(statSync(tarball).size <= 150_000);
  assert.deepEqual(Object.keys(JSON.parse(readFileSync(path.join(project, "package-lock.json"))).packages), ["", "node_modules/qslice"]);
});

test("the README's first snippet runs through an import map, and through a bundler", { timeout }, async () => {
  write("main.js", snippets[0]);
  const runtime = "onnxruntime-web/webgpu";
  await build({ absWorkingDir: project, entryPoints: ["main.js"], outfile: "bundle.js", bundle: true, format: "esm", minify: true, external: [runtime] });
  for (const [script, qslice] of [["main.js", "/project/node_modules/qslice/dist/index.js"], ["bundle.js", undefined]]) {
    const imports = { qslice, [runtime]: "/node_modules/onnxruntime-web/dist/ort.webgpu.min.mjs" };
    write("index.html", `<!doctype html><base href="/model/"><script type="importmap">${JSON.stringify({ imports })}</script>`);
    const { page } = await open("project/index.html");
    const logged = page.waitForEvent("console", { predicate: (message) => message.type() === "log", timeout });
    await page.evaluate((url) => import(url), `/project/${script}`);
    const [dims, report] = await Promise.all((await logged).args().map((value) => value.jsonValue()));
    assert.deepEqual(dims, [1, 4, 384]);
    assert(report.batches > 1);
    await page.close();
  }
});

test("the README's snippets for jobs and the background queue run in Node, and the types check", { timeout }, () => {
  const webgpu = JSON.stringify(import.meta.resolve("webgpu"));
  const kit = JSON.stringify(import.meta.resolve("./page/kit.js"));
  const snippet = snippets.find((snippet) => snippet.includes("createJob("));
  write("set-up.js", `import { create, globals } from ${webgpu}; import * as kit from ${kit};
    Object.assign(globalThis, globals, { instance: create([]) });
    const device = await (await instance.requestAdapter()).requestDevice();
    let buffers, increment;
    const encodeStep = () => {
      increment ??= kit.incrementer(device, 100);
      buffers = buffers?.toReversed() ?? [kit.storage(device, 4000), kit.storage(device, 4000)];
      return increment(...buffers);
    };
    Object.assign(globalThis, { device, signal: new AbortController().signal, encodeStep, result: () => kit.read(device, buffers[1]) });`);
  write("node.js", `${snippet}; console.log([...new Set(await result())].join(), gpu.report().slices > 0); device.destroy(); process.exit(0);`);
  assert.equal(run(process.execPath, ["--import", "./set-up.js", "node.js"]).trim(), "100 true");

  const background = snippets.find((snippet) => snippet.includes("backgroundQueue("));
  write("node.js", `${background}; console.log([...new Set(await result())].join(), background.report().batches > 0); device.destroy(); process.exit(0);`);
  assert.equal(run(process.execPath, ["--import", "./set-up.js", "node.js"]).trim(), "1 true");

  write("typed.ts", `declare const device: GPUDevice, signal: AbortSignal, encodeStep: (step: number) => GPUCommandBuffer; ${snippet}`);
  run(process.execPath, [path.join(here, "node_modules/typescript/bin/tsc"), "--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "typed.ts"]);
});

test("without WebGPU, install says so", () => {
  const script = 'import("qslice").then((it) => it.install({ stopWithin: 16 })).catch((error) => console.log(error.message))';
  assert.match(run(process.execPath, ["--eval", script]), /there is no WebGPU here/);
});

test("without WebGPU, an optional handle does nothing", () => {
  write("idle.js", `import { install } from "qslice";
    const gpu = await install({ stopWithin: 16, optional: true });
    await gpu.pause();
    gpu.resume();
    gpu.configure({ duty: 0.5 });
    gpu.discard(gpu.devices.at(-1));
    console.log(JSON.stringify([await gpu.run(() => 7), gpu.report().batches, gpu.saveCosts(), gpu.timeline()]));
    gpu.detach();`);
  assert.equal(run(process.execPath, ["idle.js"]).trim(), '[7,0,"",""]');
});

test("the demo finds the nearest line, also after a stop and after a discard", { timeout }, async () => {
  const { page, errors } = await open("demo/index.html");
  page.setDefaultTimeout(timeout);
  await page.waitForSelector("#run:enabled");
  await page.fill("#lines", "My dog barks.\nTrains run late.\nA puppy howls.");
  // Four passes in small slices take many minutes on a busy software adapter.
  await page.fill("#bound", "1000");
  for (const [round, button] of ["#abort", "#discard"].entries()) {
    await page.fill("#passes", "1000");
    await page.click("#run");
    await page.waitForSelector("#status:has-text('Running pass')");
    await page.click(button);
    await page.fill("#passes", "1");
    await page.click("#run");
    await page.waitForSelector(`#runs tbody tr:nth-child(${2 * round + 2}), #error:not(:empty)`);
    assert.match(await page.textContent("#status"), /^Nearest.*A puppy howls/);
  }
  assert.match(await page.textContent("#runs tbody"), /With qslice at \d+ ms, stopped.*discarded/);
  assert.match(await page.textContent("aside"), /^qslice: \d+ batches/);
  assert.deepEqual(errors, []);
});

test("three.js draws the same pixels, and the model beside it gives the same bits, with a background queue", { timeout }, async () => {
  const runs = [];
  for (const search of ["&off", ""]) {
    const { page, call, errors } = await open(`demo/three.html?side=40${search}`);
    page.setDefaultTimeout(timeout);
    await page.waitForSelector("#run:enabled, #error:not(:empty)");
    assert.equal(await page.textContent("#error"), "");
    await page.fill("#seconds", "1");
    await page.click("#run");
    runs.push(await call("three.results", 30));
    await page.waitForSelector("#runs tbody tr, #error:not(:empty)");
    assert.match(await page.textContent("#runs tbody"), search ? /^Without qslice\d+%/ : /^With qslice\d+%/);
    assert.deepEqual(errors, []);
    await page.close();
  }
  const [plain, bounded] = runs;
  assert.deepEqual([bounded.picture, bounded.output], [plain.picture, plain.output]);
  assert(plain.colours > 100 && bounded.report.slices > 0);
});
