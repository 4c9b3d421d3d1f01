// What `attach` and `install` give.

import type { FrameJob, Handle, Job, JobDescriptor, Options, Report } from "./api.js";
import { StreamJob } from "./job.js";
import { Layer } from "./layer.js";
import { Log } from "./log.js";
import type { Owner } from "./operation.js";
import { checkKeys, checkPolicy, checkSignal, type Policy, show } from "./options.js";
import { hookQueue } from "./queue.js";
import { hookResources, unhookResources } from "./resources.js";

const attached = new WeakSet<GPUDevice>();

export class LayerSet implements Handle {
  onDetach?: () => void;
  #policy: Policy;
  readonly #costs?: string;
  #layers: Layer[] = [];
  #runs: readonly Owner[] = [];
  /** Resolves once the aborted runs have returned. */
  #unwinding?: Promise<unknown>;
  #isPaused = false;
  #isDetached = false;

  constructor(options: Options) {
    checkKeys(options, ["stopWithin", "duty", "costs"]);
    this.#policy = checkPolicy(options);
    this.#costs = options.costs ?? undefined;
    if (!["string", "undefined"].includes(typeof this.#costs)) {
      throw new TypeError(`qslice: costs must be the text that saveCosts gave, and is ${show(this.#costs)}`);
    }
  }

  add(device: GPUDevice): void {
    if (attached.has(device)) throw new Error("qslice: this device is attached already. Use its handle, or detach that first");
    if (this.#isDetached) return;
    const layer = new Layer(device, this.#policy);
    attached.add(device);
    // The latest lost device is kept until here, for its report.
    this.#layers = [...this.#layers.filter((earlier) => !earlier.isLost), layer];
    layer.runs = this.#runs;
    layer.setPaused(this.#isPaused);
    try {
      if (this.#costs !== undefined) layer.driver.scheduler.loadCosts(this.#costs);
    } catch (error) {
      layer.log.warn(`The saved costs were not loaded: ${(error as Error).message}`);
    }
    hookResources(layer);
    hookQueue(layer);
    const lose = (): void => {
      layer.isLost = true;
      this.#close(layer);
    };
    layer.hooks.observe(device, "destroy", lose);
    void device.lost.then(lose);
  }

  #close(layer: Layer): void {
    if (layer.isClosed) return;
    layer.close();
    unhookResources(layer);
    attached.delete(layer.device);
  }

  get #open(): Layer[] {
    if (this.#isDetached) throw new Error("qslice: this handle has been detached. Call attach or install for a new one");
    return this.#layers;
  }

  #layerOf(device?: GPUDevice): Layer {
    const layer = this.#open.findLast((layer) => !device || layer.device === device);
    if (layer) return layer;
    throw new Error(device ? "qslice: this handle doesn't bound that device" : "qslice: no device has been requested since install");
  }

  get devices(): GPUDevice[] {
    return this.#open.map((layer) => layer.device);
  }

  #setRuns(runs: readonly Owner[]): void {
    this.#runs = runs;
    for (const layer of this.#layers) layer.runs = runs;
  }

  async run<T>(work: () => T | Promise<T>, options: { signal?: AbortSignal } = {}): Promise<T> {
    const layers = (): Layer[] => this.#layers.filter((layer) => !layer.isClosed);
    void this.#open;
    if (typeof work !== "function") throw new TypeError("qslice: run takes a function, as in run(() => session.run(feeds), { signal })");
    checkKeys(options, ["signal"]);
    const { signal } = options;
    checkSignal(signal);
    signal?.throwIfAborted();
    // Until an aborted run has returned, all that is submitted is dropped.
    while (this.#runs.some((earlier) => earlier.isAborted)) await this.#unwinding;
    signal?.throwIfAborted();
    const run: Owner = { isAborted: false };
    let markEnded = (): void => undefined;
    const ended = new Promise<void>((resolve) => (markEnded = resolve));
    const abort = (): void => {
      run.isAborted = true;
      this.#unwinding = Promise.all([this.#unwinding, ended]).then(() => undefined);
      for (const layer of layers()) layer.drop(run);
    };
    signal?.addEventListener("abort", abort);
    this.#setRuns([...this.#runs, run]);
    const [outcome] = await Promise.allSettled([(async () => work())()]);
    this.#setRuns(this.#runs.filter((other) => other !== run));
    markEnded();
    signal?.removeEventListener("abort", abort);
    signal?.throwIfAborted();
    if (run.error) throw run.error;
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  }

  async pause(): Promise<void> {
    for (const layer of this.#open) layer.setPaused(true);
    this.#isPaused = true;
    await Promise.all(this.#layers.map((layer) => layer.driver.idle()));
  }

  resume(): void {
    for (const layer of this.#open) layer.setPaused(false);
    this.#isPaused = false;
  }

  configure(policy: Partial<Policy>): void {
    checkKeys(policy, ["stopWithin", "duty"]);
    const { stopWithin = this.#policy.stopWithin, duty = this.#policy.duty } = policy;
    const checked = checkPolicy({ stopWithin, duty });
    for (const layer of this.#open) layer.setPolicy(checked);
    this.#policy = checked;
  }

  report(options: { reset?: boolean } = {}): Report {
    checkKeys(options, ["reset"]);
    const logs = this.#open.map((layer) => layer.log);
    const report = Log.report(logs);
    if (options.reset) for (const log of logs) log.reset();
    return report;
  }

  timeline(device?: GPUDevice): string {
    return this.#layerOf(device).log.timeline();
  }

  saveCosts(device?: GPUDevice): string {
    return this.#layerOf(device).driver.saveCosts();
  }

  createJob(descriptor: JobDescriptor = {}, device?: GPUDevice): Job {
    return new StreamJob(this.#layerOf(device), descriptor, false);
  }

  createFrameJob(descriptor: JobDescriptor = {}, device?: GPUDevice): FrameJob {
    return new StreamJob(this.#layerOf(device), descriptor, true);
  }

  detach(): void {
    for (const layer of this.#open) this.#close(layer);
    this.#isDetached = true;
    this.#layers = [];
    this.onDetach?.();
  }
}
