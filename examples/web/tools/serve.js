// Serves page/, or other folders, to this machine only.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import path from "node:path";
import { fileURLToPath } from "node:url";

const PAGE = fileURLToPath(new URL("../page", import.meta.url));

const TYPES = new Map([
  [".css", "text/css"],
  [".html", "text/html; charset=utf-8"],
  [".js", "text/javascript"],
  [".mjs", "text/javascript"],
  [".wasm", "application/wasm"],
]);

/** An isolated page has a clock that moves in steps of 5 µs, and not of 100. */
export const HEADERS = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
  "Cache-Control": "no-store",
};

/**
 * @param {number} port 0 takes any free one.
 * @param {{ isolated?: boolean, routes?: Map<string, import("node:http").RequestListener>,
 *   folders?: Record<string, string> }} options `folders` are named by paths that end in a slash.
 */
export async function serve(port, { isolated = true, routes, folders = { "/": PAGE } } = {}) {
  const headers = isolated ? HEADERS : { "Cache-Control": HEADERS["Cache-Control"] };
  const server = createServer(async (request, response) => {
    const route = routes?.get(request.url ?? "");
    if (route) return route(request, response.setHeaders(new Map(Object.entries(headers))));
    try {
      // Parsing removes dot segments, and nothing is decoded afterwards, so this stays in its folder.
      const { pathname } = new URL(request.url ?? "/", "http://localhost");
      const prefix = Object.keys(folders).sort().findLast((prefix) => pathname.startsWith(prefix)) ?? "/";
      const file = path.join(folders[prefix], pathname.slice(prefix.length) || "index.html");
      const body = await readFile(file);
      const type = TYPES.get(path.extname(file)) ?? "text/plain";
      response.writeHead(200, { ...headers, "Content-Type": type }).end(body);
    } catch {
      response.writeHead(404).end("Not found");
    }
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${address.port}/`, server };
}
