// Builds dist: one module with the Rust core inside it as WebAssembly, two small ones, and their types. It also builds the check page.

import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { buildWasm, ROOT, run } from "../../../examples/web/tools/wasm.js";

const here = (...parts) => path.join(fileURLToPath(new URL("..", import.meta.url)), ...parts);

if (!existsSync(here("node_modules/typescript"))) run("npm", "--prefix", here(), "ci", "--no-audit", "--no-fund");
for (const folder of ["dist", "src/generated"]) rmSync(here(folder), { recursive: true, force: true });

buildWasm("qslice-js", "small", [], ["--out-dir", here("src/generated"), "--out-name", "core", "--omit-default-module-path",
  "--remove-name-section", "--remove-producers-section"]);
// Zopfli writes ordinary gzip, 5% smaller than zlib's.
const { gzipAsync } = await import("@gfx/zopfli");
const gzipped = Buffer.from(await gzipAsync(readFileSync(here("src/generated/core_bg.wasm")), { numiterations: 5 })).toString("base64");
writeFileSync(here("src/generated/wasm.ts"), `export default "${gzipped}" as string;\n`);

run(process.execPath, here("node_modules/typescript/bin/tsc"), "--project", here());
for (const file of readdirSync(here("dist"))) {
  if (!["index.d.ts", "api.d.ts", "overlay.d.ts", "worker.d.ts"].includes(file)) rmSync(here("dist", file), { recursive: true });
}
const { build } = await import("esbuild");
const entryPoints = ["index", "overlay", "worker"].map((name) => here("src", `${name}.ts`));
await build({ entryPoints, outdir: here("dist"), bundle: true, format: "esm", minify: true });
for (const file of ["LICENSE-MIT", "LICENSE-APACHE"]) copyFileSync(path.join(ROOT, file), here("dist", file));
await import("./check-page.js");
