// Puts the scene and the network on one device, and wires the controls to them.

import { attach } from "qslice";
import { describeAdapter } from "/example/adapter.js";
import { loadNetwork } from "./network.js";
import { startScene } from "./scene.js";

const element = (id) => document.getElementById(id);
const say = (id, text) => (element(id).textContent = text);
const search = new URLSearchParams(location.search);
const isOn = !search.has("off");

element("switch").checked = isOn;
element("switch").onchange = () => (location.search = isOn ? "?off" : "");

async function start() {
  say("adapter", `Adapter: ${await describeAdapter()}.`);
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const queue = isOn ? (await attach(device, { stopWithin: 16 })).backgroundQueue() : device.queue;
  const infer = await loadNetwork(device, queue, Number(search.get("side") ?? 128));
  await infer();
  return { infer, queue, scene: await startScene(element("scene"), device) };
}

export const started = start();

/** Runs the network without rest. @param {number} seconds */
export async function run(seconds) {
  const { infer, scene } = await started;
  const start = performance.now();
  let inferences = 0;
  const frames = await scene.during(async () => {
    for (; performance.now() < start + 1000 * seconds; inferences++) await infer();
  });
  return { ...frames, rate: (1000 * inferences) / (performance.now() - start) };
}

function addRow(row) {
  const cells = element("runs").tBodies[0].insertRow();
  for (const value of row) cells.insertCell().textContent = value;
}

function fail(error) {
  say("status", "That failed.");
  say("error", error.message ?? String(error));
}

function ready() {
  element("run").disabled = false;
  say("status", "Ready.");
}

const rows = JSON.parse(sessionStorage.getItem("three") ?? "[]");
rows.forEach(addRow);
element("form").onsubmit = (event) => {
  event.preventDefault();
  element("run").disabled = true;
  say("status", "Running…");
  run(element("seconds").valueAsNumber).then(({ onTime, longestFrameMs, rate }) => {
    rows.push([isOn ? "With qslice" : "Without qslice", `${(100 * onTime).toFixed(0)}%`, longestFrameMs.toFixed(0), rate.toFixed(2)]);
    addRow(rows.at(-1));
    sessionStorage.setItem("three", JSON.stringify(rows));
  }).then(ready, fail);
};
started.then(ready, fail);
