// The library in Firefox, which delivers completions only at a submit or every 100 ms.

import assert from "node:assert/strict";
import { test } from "node:test";
import { runInFirefox } from "../tools/firefox.js";

test("a bounded job in Firefox gives the digest of a single submit", { timeout: 300_000 }, async (t) => {
  const jobs = ["batch=all", "bound=50ms"].map((policy) => ({ policy, scale: "tiny" }));
  const { results: [whole, bounded] } = await runInFirefox(jobs, t.signal);
  assert.match(whole.sha256 ?? "", /^[0-9a-f]{64}$/);
  assert.equal(bounded.sha256, whole.sha256);
  assert.equal(bounded.quanta, 2553);
  assert(bounded.commandBuffers > 1);
});
