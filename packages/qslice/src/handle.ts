// What `attach` and `install` give.

import type { BackgroundQueue, FrameJob, Handle, Job, JobDescriptor, Options, Progress, Report } from "./api.js";
import { Background } from "./background.js";
import { Driver } from "./driver.js";
import { earlyCheck } from "./early-check.js";
import { invoke } from "./hooks.js";
import { StreamJob } from "./job.js";
import { Layer } from "./layer.js";
import { layerOf, register } from "./layers.js";
import { Listeners } from "./listeners.js";
import { Log } from "./log.js";
import { watchCreations } from "./objects.js";
import { checkFunction, checkKeys, checkPolicy, checkSignal, type Policy, show } from "./options.js";
import { hookQueue } from "./queue.js";
import { hookResources } from "./resources.js";
import { Runs } from "./runs.js";

function identity({ adapterInfo }: GPUDevice): string {
  const { vendor, architecture, device, description } = (adapterInfo as GPUAdapterInfo | undefined) ?? {};
  // A browser doesn't name its driver, and its own version decides what shaders compile to.
  return [vendor, architecture, device, description, (globalThis.navigator as Navigator | undefined)?.userAgent].join(" ");
}

function lose(layer: Layer | undefined): void {
  if (!layer) return;
  layer.isLost = true;
  layer.close();
}

/** The platform keeps `lost` for as long as the device, so its callback must not keep the device in turn. */
function watchLoss(lost: Promise<unknown>, layer: WeakRef<Layer>): void {
  void lost.then(() => lose(layer.deref()));
}

export class LayerSet implements Handle {
  onDetach?: () => void;
  #policy: Policy;
  readonly #costs?: string;
  readonly #allowSlices: readonly string[];
  /** A device that the program drops is freed. Its log stays until the next device comes. That of `attach` is kept. */
  #devices: { layer: WeakRef<Layer>; log: Log; kept?: Layer }[] = [];
  /** One for each GPU. */
  readonly #drivers = new Map<string, Driver>();
  readonly #runs = new Runs();
  readonly #listeners: Listeners;
  readonly #isOptional: boolean;
  #isPaused = false;
  #isDetached = false;

  constructor(options: Options) {
    checkKeys(options, ["stopWithin", "duty", "costs", "allowSlices", "onWarning", "optional"]);
    if (options.onWarning !== undefined) checkFunction("onWarning", options.onWarning);
    this.#listeners = new Listeners(options.onWarning);
    this.#isOptional = Boolean(options.optional);
    this.#policy = checkPolicy(options);
    this.#costs = options.costs ?? undefined;
    if (!["string", "undefined"].includes(typeof this.#costs)) {
      throw new TypeError(`qslice: costs must be the text that saveCosts gave, and is ${show(this.#costs)}`);
    }
    const { allowSlices = [] } = options;
    if (!Array.isArray(allowSlices) || allowSlices.some((name) => typeof name !== "string")) {
      throw new TypeError(`qslice: allowSlices must be an array of pipelines' labels, and is ${show(allowSlices)}`);
    }
    this.#allowSlices = allowSlices.slice();
  }

  add(device: GPUDevice): void {
    if (layerOf(device)) throw new Error("qslice: this device is attached already. Use its handle, or detach that first");
    if (this.#isDetached) return;
    const gpu = identity(device);
    const known = this.#drivers.get(gpu);
    const driver = known ?? new Driver(gpu, this.#policy);
    this.#drivers.set(gpu, driver);
    const layer = new Layer(device, driver, this.#allowSlices, this.#runs, this.#listeners);
    const weak = register(layer);
    this.#devices = this.#devices.filter((earlier) => earlier.layer.deref()?.isLost === false);
    this.#devices.push({ layer: weak, log: layer.log, kept: this.onDetach ? undefined : layer });
    this.#setPaused(this.#isPaused);
    try {
      if (this.#costs && !known) driver.loadCosts(this.#costs);
    } catch (error) {
      layer.warn(`The saved costs were not loaded: ${(error as Error).message}`);
    }
    watchCreations(layer.deviceHooks, layer, () => (layer.marks.any ? earlyCheck(layer) : undefined));
    hookResources(layer);
    hookQueue(layer);
    layer.deviceHooks.replace("destroy", () => {
      invoke(layer.real, "destroy", []);
      lose(layer);
    });
    watchLoss(device.lost, weak);
  }

  get #layers(): Layer[] {
    return this.#devices.flatMap(({ layer }) => layer.deref() ?? []);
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

  /** Whether the program may be running on a library's fallback. */
  get #isIdle(): boolean {
    return this.#open.length === 0 && this.#isOptional;
  }

  get devices(): GPUDevice[] {
    return this.#open.map((layer) => layer.device);
  }

  async run<T>(work: () => T | Promise<T>, options: { signal?: AbortSignal } = {}): Promise<T> {
    void this.#open;
    if (typeof work !== "function") throw new TypeError("qslice: run takes a function, as in run(() => session.run(feeds), { signal })");
    checkKeys(options, ["signal"]);
    checkSignal(options.signal);
    return this.#runs.run(work, options.signal, () => this.#layers.forEach((layer) => layer.demote()));
  }

  discard(device: GPUDevice): void {
    if (this.#isIdle) return;
    if (!device) throw new TypeError("qslice: discard takes the device whose work is to be dropped, such as one of `devices`");
    this.#runs.discard(this.#layerOf(device));
  }

  #setPaused(isPaused: boolean): void {
    for (const layer of this.#open) layer.isPaused = isPaused;
    this.#isPaused = isPaused;
    for (const driver of this.#drivers.values()) {
      driver.scheduler.setPaused(isPaused);
      driver.wake();
    }
  }

  async pause(): Promise<void> {
    this.#setPaused(true);
    await Promise.all(Array.from(this.#drivers.values(), (driver) => driver.idle()));
  }

  resume(): void {
    this.#setPaused(false);
  }

  configure(policy: Partial<Policy>): void {
    checkKeys(policy, ["stopWithin", "duty"]);
    const { stopWithin = this.#policy.stopWithin, duty = this.#policy.duty } = policy;
    const checked = checkPolicy({ stopWithin, duty });
    for (const { history } of this.#open) if (stopWithin < this.#policy.stopWithin) history.forgetShort();
    for (const driver of this.#drivers.values()) driver.setPolicy(checked);
    this.#policy = checked;
  }

  report(options: { reset?: boolean } = {}): Report {
    checkKeys(options, ["reset"]);
    const [longDelay] = this.#open.flatMap(({ driver }) => driver.longDelay ?? []).sort((a, b) => b.stopTime - a.stopTime);
    const logs = this.#devices.map(({ log }) => log);
    const report = { ...Log.report(logs), ...(longDelay && { longDelay }) };
    if (options.reset) for (const log of logs) log.reset();
    return report;
  }

  onProgress(listener: (progress: Progress) => void): () => void {
    checkFunction("the listener", listener);
    this.#listeners.progress.add(listener);
    return () => void this.#listeners.progress.delete(listener);
  }

  timeline(device?: GPUDevice): string {
    return this.#isIdle ? "" : this.#layerOf(device).log.timeline();
  }

  saveCosts(device?: GPUDevice): string {
    return this.#isIdle ? "" : this.#layerOf(device).driver.scheduler.saveCosts();
  }

  createJob(descriptor: JobDescriptor = {}, device?: GPUDevice): Job {
    return new StreamJob(this.#layerOf(device), descriptor, false);
  }

  createFrameJob(descriptor: JobDescriptor = {}, device?: GPUDevice): FrameJob {
    return new StreamJob(this.#layerOf(device), descriptor, true);
  }

  #backgroundOf(device?: GPUDevice): Background {
    const layer = this.#layerOf(device);
    return layer.background instanceof Background ? layer.background : (layer.background = new Background(layer));
  }

  backgroundQueue(device?: GPUDevice): BackgroundQueue {
    return this.#backgroundOf(device).queue;
  }

  moveToBackground(device?: GPUDevice): BackgroundQueue {
    return Object.assign(this.#backgroundOf(device), { takesAll: true }).queue;
  }

  leaveOut(device: GPUDevice): void {
    if (!device) throw new TypeError("qslice: leaveOut takes the device that is not to be bounded, such as one of `devices`");
    const layer = this.#layerOf(device);
    layer.close();
    this.#devices = this.#devices.filter(({ log }) => log !== layer.log);
  }

  detach(): void {
    for (const layer of this.#open) layer.close();
    for (const driver of this.#drivers.values()) driver.close();
    this.#isDetached = true;
    this.#devices = [];
    this.onDetach?.();
  }
}
