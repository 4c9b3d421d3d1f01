// Builds qslice-check.html from dist: one file with all that it needs.

import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const file = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const { outputFiles: [script] } = await build({ entryPoints: [file("../check/main.js")], bundle: true, format: "esm", minify: true, write: false });
const page = readFileSync(file("../check/index.html"), "utf8")
  .replace("/* style.css */", () => readFileSync(file("../../../examples/web/page/style.css"), "utf8"))
  .replace("/* main.js */", () => script.text);
writeFileSync(file("../qslice-check.html"), page);
