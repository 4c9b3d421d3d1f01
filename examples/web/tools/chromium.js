// How Playwright starts Chromium with WebGPU on SwiftShader.

import { existsSync } from "node:fs";
import path from "node:path";

/** A canvas needs all but the first. */
const WEBGPU = ["--enable-unsafe-webgpu", "--enable-features=Vulkan", "--use-vulkan=swiftshader",
  "--use-webgpu-adapter=swiftshader", "--use-angle=swiftshader"];
const QUIET = ["--disable-quic", "--no-first-run", "--disable-background-networking",
  "--disable-component-update", "--disable-sync"];

export function chromiumOptions() {
  const onPath = (process.env.PATH ?? "").split(path.delimiter)
    .flatMap((directory) => ["chromium", "google-chrome"].map((name) => path.join(directory, name)));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("Put chromium on PATH, or set CHROMIUM to a Chrome program.");
  return { executablePath, args: [...WEBGPU, ...QUIET] };
}
