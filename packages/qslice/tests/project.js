// A fresh project with the packed tarball installed.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { useSwiftShader } from "../tools/swiftshader.js";

useSwiftShader();

export const here = fileURLToPath(new URL("..", import.meta.url));
export const project = mkdtempSync(path.join(tmpdir(), "qslice-fresh-"));
export const write = (file, text) => writeFileSync(path.join(project, file), text);
export const run = (program, args, cwd = project) => execFileSync(program, args, { cwd, encoding: "utf8", timeout: 300_000 });
export const snippetsOf = (file) => [...readFileSync(path.join(here, file), "utf8").matchAll(/```js\n(.*?)```/gs)].map((match) => match[1]);

// The package has been built, so this skips `prepack`.
export const tarball = path.join(project, run("npm", ["pack", "--silent", "--ignore-scripts", "--pack-destination", project], here).trim());
write("package.json", '{ "type": "module" }');
run("npm", ["install", "--offline", "--no-audit", "--no-fund", tarball]);
after(() => rmSync(project, { recursive: true }));
