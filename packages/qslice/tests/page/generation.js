// The page's side of tools/stop-button.js.

import { sleep } from "./kit.js";

const PROMPT = Array.from({ length: 192 }, (_, index) => `w${(index * 37) % 500}`).join(" ");
const TOKENS = 8;
let recipe;

/** The text that a generation streams without qslice. */
export async function plain() {
  const { pipeline, TextStreamer } = await import("@huggingface/transformers");
  const generator = await pipeline("text-generation", globalThis.MODEL, { device: "webgpu" });
  let text = "";
  const streamer = new TextStreamer(generator.tokenizer, { skip_prompt: true, callback_function: (part) => (text += part) });
  await generator(PROMPT, { max_new_tokens: TOKENS, streamer });
  return text;
}

export async function load(stopWithin) {
  recipe = await import("/stop/recipe.js");
  recipe.gpu.configure({ stopWithin });
}

/** With a `delay` it is stopped then, by "abort" or "discard". */
export async function generate(delay, way) {
  const [controller, start] = [new AbortController(), performance.now()];
  let [text, stoppedAt, hasEnded] = ["", undefined, false];
  void (way && sleep(delay).then(() => {
    if (hasEnded) return;
    stoppedAt = performance.now();
    if (way === "discard") recipe.stopAtOnce(controller);
    else controller.abort();
  }));
  await recipe.generate(PROMPT, { max_new_tokens: TOKENS }, (part) => (text += part), controller.signal).catch((error) => {
    if (error !== controller.signal.reason) throw error;
  });
  hasEnded = true;
  await recipe.gpu.run(() => undefined);
  const end = performance.now();
  return { text, wall: end - start, toStop: stoppedAt && end - stoppedAt };
}
