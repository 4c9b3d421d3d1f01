// Unmodified runtimes give the same bits, also after a discard. The first run downloads MiniLM.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { callInFirefox } from "../../../examples/web/tools/firefox.js";
import { abortsBesideOthers } from "../tools/aborts.js";
import { findModel, MINILM } from "../tools/models.js";
import { launch, site } from "../tools/site.js";
import { timesToStop } from "../tools/stop-button.js";

const folders = { "/model/": await findModel(MINILM) };
const { browser, open } = await launch(folders);
const timeout = 600_000;
after(() => browser.close());

async function loaded(name, size, stopWithin, body) {
  const { page, call } = await open();
  await call("runtimes.load", name, size, stopWithin);
  return body((name, ...args) => call(`runtimes.${name}`, ...args)).finally(() => page.close());
}

const digests = async (call) => [(await call("infer", 0)).digest, (await call("infer", 1)).digest];

for (const name of ["ONNX Runtime, JSEP, MiniLM", "ONNX Runtime, native, MiniLM", "TensorFlow.js, convnet"]) {
  test(`${name}: the same bits, also after a discard`, { timeout }, async () => {
    const plain = await loaded(name, 32, undefined, digests);
    assert.notEqual(plain[0], plain[1]);
    await loaded(name, 32, 16, async (call) => {
      assert.deepEqual(await digests(call), plain);
      assert(await call("discard", 0, 2));
      await call("discard", 60, 3);
      assert.deepEqual(await digests(call), plain);
      const { slices, warnings } = await call("report");
      assert(slices > 0);
      assert.deepEqual(warnings, []);
    });
  });
}

test("TensorFlow.js's dataSync, which reads through a canvas, gives the same bits", { timeout }, async () => {
  const name = "TensorFlow.js, dataSync";
  assert.deepEqual(await loaded(name, 16, 16, digests), await loaded(name, 16, undefined, digests));
});

for (const name of ["ONNX Runtime, JSEP, convnet", "ONNX Runtime, native, convnet"]) {
  test(`${name}: a discarded first run is followed by right bits or an error`, { timeout }, async (t) => {
    const [expected] = await loaded(name, 32, undefined, digests);
    for (const delay of [0, 300]) {
      await loaded(name, 32, 16, async (call) => {
        await call("discard", delay, 1);
        const outcomes = [await call("inferInRun", 0), await call("infer", 0).then((it) => it.digest, (error) => error.message)];
        t.diagnostic(outcomes.map((outcome) => (outcome === expected ? "right" : outcome.slice(0, 80))).join("; "));
        for (const outcome of outcomes) assert(outcome === expected || /DroppedWorkError|was dropped/.test(outcome), outcome);
        await call("reload");
        assert.equal(await call("inferInRun", 0), expected, "in a new session");
      });
    }
  });
}

test("aborts change no result of two libraries on one device, and a canvas goes on", { timeout }, async () => {
  const { times } = await abortsBesideOthers(open, "ONNX Runtime, JSEP, MiniLM", 6, 50);
  assert.equal(times.length, 6);
});

test("the README's Stop button streams no wrong token, and the next generation is right", { timeout }, async () => {
  const { abort, discard } = await timesToStop(2, 0.8, 50);
  assert(abort.length >= 2 && discard.length >= 2);
});

test("TensorFlow.js gives the same bits in Firefox", { timeout }, async (t) => {
  const inPage = async (stopWithin) => {
    const { load, infer, state } = await import(`${location.origin}/tests/page/runtimes.js`);
    await load("TensorFlow.js, convnet", 64, stopWithin);
    return { digests: [(await infer(0)).digest, (await infer(1)).digest], report: state.gpu?.report() };
  };
  const [plain, bounded] = [await callInFirefox(inPage, null, t.signal, site()), await callInFirefox(inPage, 16, t.signal, site())];
  assert.deepEqual(bounded.digests, plain.digests);
  assert.deepEqual(bounded.report.warnings, []);
  assert(bounded.report.slices > 0);
});
