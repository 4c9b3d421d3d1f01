// All cases by name, to run on a page or in a worker.

import { cases as background } from "./background.js";
import { cases as general } from "./cases.js";
import { cases as cuts } from "./cuts.js";
import { cases as fidelity } from "./fidelity.js";
import { cases as stopping } from "./stopping.js";
import { cases as watching } from "./watching.js";

export const cases = { ...general, ...watching, ...background, ...cuts, ...fidelity, ...stopping };

export const run = (name) => cases[name]();

export function runInWorker(name) {
  const source = `import { run } from "${import.meta.url}"; run(${JSON.stringify(name)}).then(() => postMessage("done"), (error) => postMessage(String(error)));`;
  const worker = new Worker(URL.createObjectURL(new Blob([source], { type: "text/javascript" })), { type: "module" });
  return new Promise((resolve) => (worker.onmessage = worker.onerror = (event) => resolve(event.data ?? event.message)));
}
