// Loads the WebAssembly. It is embedded in the module, so no bundler or server needs to know of it.

import init from "./generated/core.js";
import gzipped from "./generated/wasm.js";

export * from "./generated/core.js";

let loading: Promise<unknown> | undefined;

async function instantiate(): Promise<unknown> {
  const bytes = Uint8Array.from(atob(gzipped), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return init({ module_or_path: await new Response(stream).arrayBuffer() }).catch((cause: unknown) => {
    const advice = "If the page has a Content Security Policy, add 'wasm-unsafe-eval' to its script-src";
    throw new Error(`qslice: its WebAssembly could not be compiled. ${advice}. ${String(cause)}`, { cause });
  });
}

export async function loadCore(): Promise<void> {
  await (loading ??= instantiate());
}
