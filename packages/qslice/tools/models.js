// Finds a model's files: in a folder, in the cache, or at Hugging Face.

import { createWriteStream, existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";
import { pipeline } from "node:stream/promises";

export const MINILM = "Xenova/all-MiniLM-L6-v2";
const FILES = ["config.json", "onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"];

/** Gives the folder that holds the model. @param {string} model */
export async function findModel(model) {
  const isFolder = existsSync(model);
  if (!isFolder && !/^\w[\w.-]*\/\w[\w.-]*$/.test(model)) throw new Error(`${model} is neither a folder nor a name such as ${MINILM}`);
  const folder = isFolder ? model : path.join(process.env.XDG_CACHE_HOME ?? path.join(homedir(), ".cache"), "qslice", model);
  for (const file of FILES) {
    const target = path.join(folder, file);
    if (existsSync(target)) continue;
    if (isFolder) throw new Error(`${target} is missing. The folder needs ${FILES.join(", ")}`);
    const url = `${process.env.HF_ENDPOINT ?? "https://huggingface.co"}/${model}/resolve/main/${file}`;
    console.error(`Downloading ${url}`);
    const response = await fetch(url);
    if (!response.ok) throw new Error(`${url} gave ${response.status}`);
    await mkdir(path.dirname(target), { recursive: true });
    await pipeline(response.body, createWriteStream(`${target}.part`));
    await rename(`${target}.part`, target);
  }
  return folder;
}
