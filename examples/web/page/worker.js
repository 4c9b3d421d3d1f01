// The worker's end of a WorkerRunner.

import { LocalRunner } from "./runner.js";

/**
 * @typedef {{ open: string } | { run: string } | { compare: Plan }
 *   | { measureDevice: string } | { cancel: true }} Request
 * @typedef {import("./runner.js").Plan} Plan
 * @typedef {{ share: number } | { error: string } | { value: unknown }} Reply
 */

const runner = new LocalRunner();

/** @param {Reply} message */
const reply = (message) => postMessage(message);

/** @param {MessageEvent<Request>} event */
onmessage = async ({ data }) => {
  try {
    if ("cancel" in data) runner.cancel();
    else if ("open" in data) reply({ value: await runner.open(data.open) });
    else if ("run" in data) reply({ value: await runner.run(data.run, (share) => reply({ share })) });
    else if ("measureDevice" in data) reply({ value: await runner.measureDevice(data.measureDevice) });
    else reply({ value: await runner.compare(data.compare, (share) => reply({ share })) });
  } catch (error) {
    reply({ error: error instanceof Error ? error.message : String(error) });
  }
};
