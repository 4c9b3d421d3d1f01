// Runs the graph on the thread that loads this module.

import init, { Cancel, Session } from "./pkg/qslice_web.js";

/**
 * @typedef {import("./pkg/qslice_web.js").Outcome} Outcome
 * @typedef {import("./pkg/qslice_web.js").Comparison} Comparison
 * @typedef {{ seconds?: number, confirm: boolean, adapter: string }} Plan
 * @typedef {object} Runner
 * @property {(scale: string) => Promise<void>} open Gets ready to run at this scale.
 * @property {(policy: string, progress: (share: number) => void) => Promise<Outcome>} run
 * @property {(plan: Plan, progress: (share: number) => void) => Promise<Comparison>} compare
 * @property {(adapter: string) => Promise<string>} measureDevice Gives the text of a device file.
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
  run(policy, progress) {
    return this.#use((session, cancel) => session.run(policy, cancel, progress));
  }

  /** @param {Plan} plan @param {(share: number) => void} progress */
  compare({ seconds, confirm, adapter }, progress) {
    return this.#use((session, cancel) => session.compare(seconds, confirm, adapter, cancel, progress));
  }

  /** @param {string} adapter */
  measureDevice(adapter) {
    return this.#use((session) => session.measureDevice(adapter));
  }

  /** @template T @param {(session: Session, cancel: Cancel) => Promise<T>} work */
  async #use(work) {
    if (!this.#session) throw new Error("No session is open.");
    this.#cancel = new Cancel();
    try {
      return await work(this.#session, this.#cancel);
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
