// Builds the Rust side into page/pkg. With --cases, also the tests' build into page/pkg/cases.

import { buildWasm } from "./wasm.js";

/** @param {string} directory @param {string[]} flags */
function build(directory, ...flags) {
  buildWasm("qslice-web", "release", flags, ["--out-dir", `examples/web/page/${directory}`]);
}

if (process.argv.includes("--cases")) build("pkg/cases", "--features", "cases");
build("pkg");
