// Runs the graph on the thread that loads this module.

import init, { Cancel, Session } from "./pkg/qslice_web.js";

/**
 * @typedef {import("./pkg/qslice_web.js").Outcome} Outcome
 * @typedef {object} Runner
 * @property {(scale: string) => Promise<void>} open Gets ready to run at this scale.
 * @property {(policy: string, progress: (share: number) => void) => Promise<Outcome>} run
 * @property {() => void} cancel
 */

/** @implements {Runner} */
export class LocalRunner {
  /** @type {Session | undefined} */
  #session;
  #scale = "";
  /** @type {Cancel | undefined} */
  #cancel;

  /** @param {string} scale */
  async open(scale) {
    if (this.#session && scale === this.#scale) return;
    this.#close();
    await init();
    this.#session = await Session.open(scale);
    this.#scale = scale;
  }

  /** @param {string} policy @param {(share: number) => void} progress */
  async run(policy, progress) {
    if (!this.#session) throw new Error("No session is open.");
    this.#cancel = new Cancel();
    try {
      return await this.#session.run(policy, this.#cancel, progress);
    } catch (error) {
      // The device may be lost, so the next run gets a new one.
      this.#close();
      throw error;
    }
  }

  cancel() {
    this.#cancel?.cancel();
  }

  #close() {
    this.#session?.free();
    this.#session = undefined;
  }
}
