// Runs the README's Stop button under transformers.js, on a small language model that is made here.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { decoder } from "../tests/page/onnx.js";
import { launch } from "./site.js";

const [LAYERS, WIDTH, WORDS] = [4, 256, 512];

function writeFiles(folder) {
  const vocab = Object.fromEntries(Array.from({ length: WORDS }, (_, id) => [`w${id}`, id]));
  const snippets = readFileSync(new URL("../README.md", import.meta.url), "utf8").matchAll(/```js\n(.*?)```/gs);
  const runtime = "/node_modules/@huggingface/transformers/node_modules/onnxruntime-web/dist/";
  const imports = { qslice: "/dist/index.js", "@huggingface/transformers": "/node_modules/@huggingface/transformers/dist/transformers.min.js" };
  const files = {
    "model/onnx/model.onnx": decoder(LAYERS, WIDTH, WORDS),
    "model/config.json": JSON.stringify({ model_type: "gpt2", n_layer: LAYERS, n_head: 1, n_embd: WIDTH, vocab_size: WORDS }),
    "model/generation_config.json": "{}",
    "model/tokenizer_config.json": "{}",
    "model/tokenizer.json": JSON.stringify({
      added_tokens: [], normalizer: null, pre_tokenizer: { type: "WhitespaceSplit" }, post_processor: null,
      decoder: { type: "WordPiece", prefix: "##" }, model: { type: "WordPiece", unk_token: "w0", vocab },
    }),
    "recipe.js": [...snippets].map((match) => match[1]).filter((snippet) => /InterruptableStoppingCriteria|function stopAtOnce/.test(snippet)).join("\n") +
      "\nexport { generate, generator, gpu, stopAtOnce };",
    "index.html": `<!doctype html><link rel="icon" href="data:,"><script type="importmap">${JSON.stringify({ imports })}</script>
      <script type="module">
        import { env } from "@huggingface/transformers";
        Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "/stop/", useBrowserCache: false, useWasmCache: false });
        env.backends.onnx.wasm.wasmPaths = "${runtime}";
        globalThis.MODEL = "model";
      </script>`,
  };
  mkdirSync(path.join(folder, "model/onnx"), { recursive: true });
  for (const [name, contents] of Object.entries(files)) writeFileSync(path.join(folder, name), contents);
}

/**
 * Stops `count` generations in each way, at moments that are spread over the first `share` of one, and checks their text and the
 * next generation's. Gives the milliseconds until the library was free.
 */
export async function timesToStop(count, share, stopWithin) {
  const folder = mkdtempSync(path.join(tmpdir(), "qslice-stop-"));
  writeFiles(folder);
  const { browser, open } = await launch({ "/stop/": folder });
  try {
    const plain = await open("stop/index.html");
    const expected = await plain.call("generation.plain");
    await plain.page.close();
    assert(new Set(expected.split(" ")).size > 3, `the model repeats itself: ${expected}`);
    const { call, errors } = await open("stop/index.html");
    await call("generation.load", stopWithin);
    assert.equal((await call("generation.generate")).text, expected);
    const { wall } = await call("generation.generate");
    const times = { abort: [], discard: [] };
    for (let round = 0; times.discard.length < count || times.abort.length < count; round++) {
      const way = round % 2 ? "discard" : "abort";
      const { text, toStop } = await call("generation.generate", share * wall * ((0.1 + (round >> 1) * 0.618) % 1), way);
      assert(expected.startsWith(text), `after ${way}: ${text}`);
      if (toStop !== undefined) times[way].push(toStop);
      assert.equal((await call("generation.generate")).text, expected, `the generation after ${way}`);
    }
    assert.deepEqual(errors, []);
    return times;
  } finally {
    await browser.close();
    rmSync(folder, { recursive: true });
  }
}
