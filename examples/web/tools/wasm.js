// Builds a crate of the workspace for WebAssembly, with its JavaScript bindings.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const WASM = "wasm32-unknown-unknown";
// A directory of its own, since the wasm toolchain may be another version than the native one.
const TARGET = path.join(ROOT, "target", "web");

/** @param {string} program @param {string[]} args */
export function run(program, ...args) {
  const { status, error } = spawnSync(program, args, { cwd: ROOT, stdio: "inherit" });
  if (status === 0) return;
  console.error(`${program} failed${error ? `: ${error.message}` : ""}`);
  process.exit(1);
}

/** The wasm-bindgen program must have its library's version. One is built if none has. */
function bindgen() {
  const lock = readFileSync(path.join(ROOT, "Cargo.lock"), "utf8");
  const version = lock.match(/name = "wasm-bindgen"\s+version = "(.+)"/)?.[1];
  if (!version) throw new Error("Cargo.lock has no wasm-bindgen");
  const home = path.join(TARGET, "bindgen");
  const own = path.join(home, "bin", "wasm-bindgen");
  for (const program of ["wasm-bindgen", own]) {
    const { stdout } = spawnSync(program, ["--version"], { encoding: "utf8" });
    if (stdout?.trim().split(" ")[1] === version) return program;
  }
  run("cargo", "install", "wasm-bindgen-cli", "--version", version, "--bin", "wasm-bindgen",
    "--debug", "--config", "profile.dev.debug=false", "--root", home);
  return own;
}

/** @param {string} crate @param {string} profile @param {string[]} cargoFlags @param {string[]} bindgenFlags */
export function buildWasm(crate, profile, cargoFlags, bindgenFlags) {
  run("cargo", "build", "--profile", profile, "-p", crate, "--target", WASM, "--target-dir", TARGET, ...cargoFlags);
  run(bindgen(), "--target", "web", ...bindgenFlags, path.join(TARGET, WASM, profile, `${crate.replace("-", "_")}.wasm`));
}
