// Wires the controls to the model.

import { DroppedWorkError, install } from "qslice";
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
  let model = await loadModel();
  const rows = JSON.parse(sessionStorage.getItem("runs") ?? "[]");
  rows.forEach(addRow);

  async function search(lines, signal) {
    let scores;
    for (let pass = 0; pass < element("passes").valueAsNumber; pass++) {
      // Without qslice, an abort can only take effect between passes.
      scores = await (gpu ? gpu.run(() => model.similarities(lines), { signal }) : model.similarities(lines));
      signal.throwIfAborted();
    }
    const best = Math.max(...scores.slice(1));
    return `Nearest, at ${best.toFixed(3)}: ${lines[scores.lastIndexOf(best)]}`;
  }

  async function run() {
    const lines = element("lines").value.split("\n").filter((line) => line.trim());
    if (lines.length < 2 || lines.length > 64) throw new Error("Give from 2 to 64 lines.");
    gpu?.configure({ stopWithin: element("bound").valueAsNumber });
    const controller = new AbortController();
    let abortedAt;
    element("abort").onclick = (event) => {
      abortedAt ??= event.timeStamp;
      controller.abort();
    };
    say("status", "Running…");
    const { value: [wall, abort], p99FrameMs, worstFrameMs } = await frames.during(async () => {
      const start = performance.now();
      element("abort").disabled = false;
      say("status", await search(lines, controller.signal).catch((error) => (abortedAt ? "Aborted." : Promise.reject(error))));
      return [performance.now() - start, abortedAt && performance.now() - abortedAt];
    });
    rows.push([`${isOn ? `With qslice at ${element("bound").value} ms` : "Without qslice"}${abortedAt ? ", aborted" : ""}`, wall, p99FrameMs, worstFrameMs, abort]);
    addRow(rows.at(-1));
    sessionStorage.setItem("runs", JSON.stringify(rows));
  }

  async function recover(error) {
    if (!(error instanceof DroppedWorkError)) throw error;
    await model.release();
    model = await loadModel();
    await run();
  }

  element("form").onsubmit = async (event) => {
    event.preventDefault();
    element("run").disabled = true;
    say("error", "");
    await run().catch(recover).catch(fail);
    element("run").disabled = false;
    element("abort").disabled = true;
  };
  element("run").disabled = false;
  say("status", "Ready.");
}

function fail(error) {
  say("status", "That failed.");
  say("error", error.message ?? String(error));
}

main().catch(fail);
