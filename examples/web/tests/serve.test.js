// The example's server.

import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { test } from "node:test";
import { serve } from "../tools/serve.js";

test("it serves an isolated page, and nothing outside the page's directory", async (t) => {
  const { url, server } = await serve(0);
  t.after(() => server.close());
  /** `fetch` would tidy the path before it is sent. @param {string} path */
  const ask = async (path) => (await once(get(url, { path }), "response"))[0].resume();
  const { statusCode, headers } = await ask("/");
  assert.equal(statusCode, 200);
  assert.equal(headers["cross-origin-opener-policy"], "same-origin");
  assert.equal(headers["cross-origin-embedder-policy"], "require-corp");
  for (const path of ["/../package.json", "/%2e%2e/package.json", "/..%2fpackage.json", "//", "/pkg"]) {
    assert.equal((await ask(path)).statusCode, 404, path);
  }
});
