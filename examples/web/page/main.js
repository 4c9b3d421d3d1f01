// Wires the controls to the runners.

import { describeAdapter } from "./adapter.js";
import { Frames } from "./frames.js";
import init, { checkPolicy } from "./pkg/qslice_web.js";
import { Results } from "./results.js";
import { LocalRunner } from "./runner.js";
import { WorkerRunner } from "./worker-runner.js";

/** @template {Element} T @param {string} id @param {new () => T} type */
function element(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`The page has no ${type.name} #${id}.`);
}

const form = element("form", HTMLFormElement);
const choices = element("choices", HTMLFieldSetElement);
const policyPicker = element("policy", HTMLSelectElement);
const typed = element("typed", HTMLInputElement);
const cancel = element("cancel", HTMLButtonElement);
const progress = element("progress", HTMLProgressElement);
/** @type {Frames} */
let frames;
const results = new Results(element("results", HTMLTableElement));
const runners = { page: new LocalRunner(), worker: new WorkerRunner() };

/** @param {string} id @param {unknown} message */
function say(id, message) {
  element(id, HTMLElement).textContent = message instanceof Error ? message.message : `${message}`;
}

/** Makes a link save this JSON. @param {string} id @param {string} json */
function offer(id, json) {
  const link = element(id, HTMLAnchorElement);
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
}

const policy = () => policyPicker.value || typed.value;

function checkChoices() {
  element("own", HTMLElement).hidden = policyPicker.value !== "";
  const button = element("run", HTMLButtonElement);
  try {
    checkPolicy(policy());
    say("policy-error", "");
    button.disabled = false;
  } catch (error) {
    say("policy-error", error);
    button.disabled = true;
  }
}

async function open() {
  const scale = element("scale", HTMLSelectElement).value;
  const place = element("place", HTMLSelectElement).value === "worker" ? "worker" : "page";
  const runner = runners[place];
  progress.value = 0;
  say("status", "Preparing the model…");
  await runner.open(scale);
  return { runner, scale, place };
}

async function compare() {
  const { runner, scale, place } = await open();
  element("trial", HTMLElement).hidden = true;
  cancel.onclick = () => runner.cancel();
  cancel.disabled = false;
  say("status", "Each arm runs the whole graph, and then a segment in balanced rounds…");
  const seconds = element("seconds", HTMLInputElement).valueAsNumber || undefined;
  const plan = { seconds, confirm: element("confirm", HTMLSelectElement).value !== "", adapter: await describeAdapter() };
  const { runs, verdict, receipt } = await runner.compare(plan, (share) => (progress.value = share));
  for (const row of runs) results.add({ ...row, scale, place });
  say("status", receipt ? "Done." : "Cancelled before the rounds.");
  if (!receipt) return;
  say("verdict", verdict);
  offer("receipt", receipt);
  element("trial", HTMLElement).hidden = false;
}

async function measureDevice() {
  const { runner } = await open();
  say("status", "Measuring this browser's delays…");
  const json = await runner.measureDevice(await describeAdapter());
  say("device-text", json);
  offer("device-file", json);
  element("device", HTMLElement).hidden = false;
  say("status", "Done.");
}

async function run() {
  const { runner, scale, place } = await open();
  const { value, ...frameTimes } = await frames.during(async () => {
    /** @type {number | undefined} */
    let clickedAt;
    cancel.onclick = (event) => {
      // The event's own time includes any wait for a busy page.
      clickedAt ??= event.timeStamp;
      runner.cancel();
      say("status", "Cancelling…");
    };
    cancel.disabled = false;
    say("status", "Running…");
    const outcome = await runner.run(policy(), (share) => (progress.value = share));
    cancel.disabled = true;
    return { ...outcome, cancelMs: clickedAt && performance.now() - clickedAt };
  });
  results.add({ ...value, ...frameTimes, scale, place });
  say("status", value.sha256 ? "Done." : `Cancelled after ${value.quanta.toLocaleString("en")} quanta.`);
}

form.oninput = checkChoices;
form.onsubmit = async (event) => {
  event.preventDefault();
  choices.disabled = true;
  say("error", "");
  const action = { compare, "measure-device": measureDevice }[event.submitter?.id ?? ""] ?? run;
  await action().catch((error) => {
    say("status", "The run failed.");
    say("error", error);
  });
  cancel.disabled = true;
  choices.disabled = false;
};

try {
  say("adapter", `Adapter: ${await describeAdapter()}.`);
  await init();
  frames = await Frames.start(element("frames", HTMLCanvasElement), element("frame-time", HTMLElement));
  // On a software adapter the animation takes much of the machine.
  if (location.search === "?still") frames.stop();
  checkChoices();
  choices.disabled = false;
  say("status", "Ready.");
} catch (error) {
  say("status", "The example can't run here.");
  say("error", error);
}
