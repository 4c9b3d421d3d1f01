// Runs the graph in a worker, one call at a time.

/** @import { Comparison, Outcome, Plan, Runner } from "./runner.js" */
/** @import { Reply, Request } from "./worker.js" */

/** @implements {Runner} */
export class WorkerRunner {
  /** @type {Worker | undefined} */
  #worker;

  /** @param {string} scale */
  async open(scale) {
    await this.#ask({ open: scale });
  }

  /** @param {string} policy @param {(share: number) => void} progress */
  async run(policy, progress) {
    return /** @type {Outcome} */ (await this.#ask({ run: policy }, progress));
  }

  /** @param {Plan} plan @param {(share: number) => void} progress */
  async compare(plan, progress) {
    return /** @type {Comparison} */ (await this.#ask({ compare: plan }, progress));
  }

  /** @param {string} adapter */
  async measureDevice(adapter) {
    return /** @type {string} */ (await this.#ask({ measureDevice: adapter }));
  }

  cancel() {
    this.#worker?.postMessage({ cancel: true });
  }

  /** @param {Request} request @param {(share: number) => void} [progress] */
  #ask(request, progress) {
    this.#worker ??= new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    const worker = this.#worker;
    return new Promise((resolve, reject) => {
      /** @param {MessageEvent<Reply>} event */
      worker.onmessage = ({ data }) => {
        if ("share" in data) progress?.(data.share);
        else if ("error" in data) reject(new Error(data.error));
        else resolve(data.value);
      };
      worker.onerror = (event) => {
        worker.terminate();
        this.#worker = undefined;
        reject(new Error(`The worker failed: ${event.message ?? "it didn't load"}`));
      };
      worker.postMessage(request);
    });
  }
}
