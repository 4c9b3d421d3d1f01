// Runs a function in headless Firefox. Playwright can't drive it, so a page posts its results.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { json } from "node:stream/consumers";
import { serve } from "./serve.js";

/**
 * @typedef {{ policy: string, scale: string, cancelAfterMs?: number }} Job
 * @typedef {import("../page/runner.js").Outcome & { cancelMs?: number }} Result
 */

const PREFERENCES = {
  "dom.webgpu.enabled": true,
  "gfx.webgpu.ignore-blocklist": true,
  // With these it contacts nothing but the page's server: all else goes to that as a proxy.
  "network.proxy.type": 1,
  "network.proxy.http": "127.0.0.1",
  "network.proxy.ssl": "127.0.0.1",
  "network.proxy.failover_direct": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
};

/** This runs in the page. @param {Job[]} jobs */
async function runJobs(jobs) {
  /** @type {typeof import("../page/runner.js")} */
  const { LocalRunner } = await import(`${location.origin}/runner.js`);
  const runner = new LocalRunner();
  /** @type {Result[]} */
  const results = [];
  for (const { policy, scale, cancelAfterMs } of jobs) {
    await runner.open(scale);
    /** @type {number | undefined} */
    let cancelledAt;
    const timer = cancelAfterMs && setTimeout(() => {
      cancelledAt = performance.now();
      runner.cancel();
    }, cancelAfterMs);
    const outcome = await runner.run(policy, () => {});
    clearTimeout(timer);
    results.push({ ...outcome, cancelMs: cancelledAt && performance.now() - cancelledAt });
  }
  return { browser: navigator.userAgent.replace(/.* /, ""), results };
}

/** Runs the graph for each job, in order. @param {Job[]} jobs @param {AbortSignal} [signal] */
export function runInFirefox(jobs, signal) {
  return callInFirefox(runJobs, jobs, signal);
}

/**
 * @template Argument, Value
 * @param {(argument: Argument) => Promise<Value>} inPage It is sent as its source.
 * @param {Argument} argument
 * @param {AbortSignal} [signal]
 * @param {Parameters<typeof serve>[1]} [site]
 */
export async function callInFirefox(inPage, argument, signal, site) {
  /** @typedef {{ value: Value } | { error: string }} Post */
  /** @type {(post: Post) => void} */
  let resolve;
  /** @type {Promise<Post>} */
  const posted = new Promise((done) => (resolve = done));
  const script = `<!doctype html><script type="module">(${inPage})(${JSON.stringify(argument)})
    .then((value) => ({ value }), (error) => ({ error: String(error) }))
    .then((post) => fetch("/results", { method: "POST", body: JSON.stringify(post) }))</script>`;
  /** @type {Map<string, import("node:http").RequestListener>} */
  const routes = new Map();
  routes.set("/jobs", (_, response) => response.setHeader("Content-Type", "text/html").end(script));
  routes.set("/results", async (request, response) => {
    resolve(/** @type {Post} */ (await json(request)));
    response.end();
  });
  const { url, server } = await serve(0, { ...site, routes });
  const port = Number(new URL(url).port);
  const profile = await mkdtemp(path.join(tmpdir(), "qslice-firefox-"));
  const preferences = { ...PREFERENCES, "network.proxy.http_port": port, "network.proxy.ssl_port": port };
  const lines = Object.entries(preferences).map((pair) => `user_pref(${JSON.stringify(pair).slice(1, -1)});`);
  await writeFile(path.join(profile, "user.js"), lines.join("\n"));
  const args = ["--headless", "--no-remote", "--profile", profile, `${url}jobs`];
  const firefox = spawn(process.env.FIREFOX ?? "firefox-esr", args, { stdio: "ignore", signal });
  const ended = once(firefox, "exit").then(
    () => ({ error: "Firefox ended before the page posted its results." }),
    (error) => ({ error: `${error.message}. Put firefox-esr on PATH, or set FIREFOX to a Firefox program.` }));
  const post = await Promise.race([posted, ended]);
  firefox.kill();
  await ended;
  server.close().closeAllConnections();
  await rm(profile, { recursive: true, force: true, maxRetries: 10 });
  if ("error" in post) throw new Error(post.error);
  return post.value;
}
