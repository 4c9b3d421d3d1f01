// Sentence embeddings with ONNX Runtime Web. Nothing here knows of qslice.

import { Tokenizer } from "@huggingface/tokenizers";
import * as ort from "onnxruntime-web";

const MOST_TOKENS = 256;

/** @param {(step: string) => void} show */
export async function loadModel(show) {
  show("Loading the tokenizer…");
  const json = async (file) => (await fetch(`/model/${file}`)).json();
  const tokenizer = new Tokenizer(await json("tokenizer.json"), await json("tokenizer_config.json"));
  show("Loading the model's weights…");
  const weights = await (await fetch("/model/onnx/model.onnx")).arrayBuffer();
  show("Starting ONNX Runtime, and giving the weights to the GPU…");
  const session = await ort.InferenceSession.create(weights, { executionProviders: ["webgpu"] });

  /** Gives each line's similarity to the first. @param {string[]} lines */
  async function similarities(lines) {
    const tokens = lines.map((line) => tokenizer.encode(line).ids.slice(0, MOST_TOKENS));
    const length = Math.max(...tokens.map((ids) => ids.length));
    const input = (value) => {
      const rows = tokens.flatMap((ids) => Array.from({ length }, (_, at) => BigInt(at < ids.length ? value(ids[at]) : 0)));
      return new ort.Tensor("int64", rows, [lines.length, length]);
    };
    const feeds = { input_ids: input((id) => id), attention_mask: input(() => 1), token_type_ids: input(() => 0) };
    const { last_hidden_state: { data, dims: [, , width] } } = await session.run(feeds);
    const sums = tokens.map((ids, line) => Array.from({ length: width }, (_, column) => {
      return ids.reduce((sum, _, at) => sum + data[(line * length + at) * width + column], 0);
    }));
    const dot = (a, b) => a.reduce((sum, value, at) => sum + value * b[at], 0);
    return sums.map((sum) => dot(sum, sums[0]) / Math.sqrt(dot(sum, sum) * dot(sums[0], sums[0])));
  }
  return { similarities, device: await ort.env.webgpu.device };
}
