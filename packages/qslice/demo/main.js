// Wires the controls to the model.

import { install } from "qslice";
import { showOverlay } from "qslice/overlay";
import { describeAdapter } from "/example/adapter.js";
import { Frames } from "/example/frames.js";
import { loadModel } from "./model.js";

const element = (id) => document.getElementById(id);
const say = (id, text) => (element(id).textContent = text);
const isOn = location.search !== "?off";

// The runtime requests its device once, so the switch loads the page again.
element("switch").checked = isOn;
element("switch").onchange = () => (location.search = isOn ? "?off" : "");

function addRow(row) {
  const cells = element("runs").tBodies[0].insertRow();
  for (const value of row) cells.insertCell().textContent = typeof value === "number" ? value.toFixed(0) : (value ?? "–");
}

async function main() {
  const adapter = await describeAdapter();
  say("adapter", `Adapter: ${adapter}.`);
  // There one workgroup can take a whole frame.
  if (adapter.includes("software")) element("bound").value = 100;
  element("bound").disabled = !isOn;
  const frames = await Frames.start(element("frames"), element("frame-time"));
  const gpu = isOn ? await install({ stopWithin: 16 }) : undefined;
  const model = await loadModel((step) => say("status", step));
  if (gpu) showOverlay(gpu);
  const rows = JSON.parse(sessionStorage.getItem("runs") ?? "[]");
  rows.forEach(addRow);

  let [hasRun, doing] = [false, ""];
  /** Says what the page is waiting for, with the share of it that is done. */
  const waitFor = (text) => say("status", (doing = text));
  let shownAt = 0;
  gpu?.onProgress(({ submits, submitsDone }) => {
    if (!doing || performance.now() < shownAt + 250) return;
    shownAt = performance.now();
    say("status", `${doing} The GPU has done ${Math.floor(submitsDone)} of the ${submits} submits that the model has made so far.`);
  });

  async function search(lines, signal) {
    let scores;
    for (let pass = 0; pass < element("passes").valueAsNumber; pass++) {
      waitFor(`Running pass ${pass + 1} of ${element("passes").valueAsNumber}.${hasRun ? "" : " The first also compiles the shaders."}`);
      // Without qslice, an abort can only take effect between passes.
      scores = await (gpu ? gpu.run(() => model.similarities(lines), { signal }) : model.similarities(lines));
      signal.throwIfAborted();
      hasRun = true;
    }
    const best = Math.max(...scores.slice(1));
    return `Nearest, at ${best.toFixed(3)}: ${lines[scores.lastIndexOf(best)]}`;
  }

  async function run() {
    const lines = element("lines").value.split("\n").filter((line) => line.trim());
    if (lines.length < 2 || lines.length > 64) throw new Error("Give from 2 to 64 lines.");
    gpu?.configure({ stopWithin: element("bound").valueAsNumber });
    const controller = new AbortController();
    let [abortedAt, how] = [undefined, ""];
    const stopper = (word, more) => (event) => {
      [abortedAt, how] = [abortedAt ?? event.timeStamp, `, ${word}`];
      waitFor("Stopping. Without qslice that waits for the pass in hand.");
      controller.abort();
      more?.();
    };
    element("abort").onclick = stopper("stopped");
    element("discard").onclick = stopper("discarded", () => gpu.discard(model.device));
    waitFor("Waiting for the next frame.");
    const { value: times, p99FrameMs, worstFrameMs } = await frames.during(async () => {
      const start = performance.now();
      const since = (moment) => moment && performance.now() - moment;
      element("abort").disabled = false;
      element("discard").disabled = !gpu || !hasRun;
      const status = await search(lines, controller.signal).catch((error) => (abortedAt ? "Stopped." : Promise.reject(error)));
      const [wall, toStop] = [since(start), since(abortedAt)];
      element("abort").disabled = true;
      waitFor("Stopped. The pass in hand is finishing in the background.");
      await gpu?.run(() => undefined);
      doing = "";
      say("status", status);
      return { wall, toStop, toBeFree: since(abortedAt) };
    });
    const name = isOn ? `With qslice at ${element("bound").value} ms` : "Without qslice";
    rows.push([name + how, times.wall, p99FrameMs, worstFrameMs, times.toStop, times.toBeFree]);
    addRow(rows.at(-1));
    sessionStorage.setItem("runs", JSON.stringify(rows));
  }

  element("form").onsubmit = async (event) => {
    event.preventDefault();
    element("run").disabled = true;
    say("error", "");
    await run().catch(fail);
    doing = "";
    element("run").disabled = false;
    element("abort").disabled = element("discard").disabled = true;
  };
  element("run").disabled = false;
  say("status", "Ready.");
}

function fail(error) {
  say("status", "That failed.");
  say("error", error.message ?? String(error));
}

main().catch(fail);
