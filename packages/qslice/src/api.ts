// The public types.

export interface Options {
  /** The bound, in milliseconds: how long other work, a pause or an abort may have to wait for the GPU. */
  stopWithin: number;
  /** The share of the time that the queue may be busy, from 0.01 to 1. The default is 1. */
  duty?: number;
  /** What `saveCosts` gave earlier. Text that can't be used only adds a warning to the report. */
  costs?: string | null;
  /**
   * The labels of pipelines that may be sliced although they read a storage atomic in a loop. You declare that none of
   * their workgroups waits for another.
   */
  allowSlices?: readonly string[];
  /** Gets each warning once, in place of the console. */
  onWarning?: (message: string) => void;
  /** Lets `install` succeed where there is no WebGPU. Without a device, `discard` then does nothing, and `saveCosts` and `timeline` give "". */
  optional?: boolean;
}

/** A batch that is done. Times are milliseconds. */
export interface Progress {
  /** The label of its first pipeline or pass. */
  label: string;
  stopTime: number;
  stopWithin: number;
  /** The device's submits since it last held none, and how many are done. One that is under way counts as a fraction. */
  submits: number;
  submitsDone: number;
}

/**
 * Controls the device of `attach`, or all those since `install`, under one bound. A method that concerns one device takes
 * the latest unless it is given another.
 */
export interface Handle {
  /** The devices that it bounds, oldest first. */
  readonly devices: readonly GPUDevice[];
  /**
   * Calls `work`, and rejects with the reason as soon as the signal aborts. Nothing is dropped: `work` goes on with
   * right data, and what is held runs at low priority. A later `run` starts once that `work` has returned.
   */
  run<T>(work: () => T | Promise<T>, options?: { signal?: AbortSignal }): Promise<T>;
  /**
   * Drops the dispatches that this device's queue holds. If a `run` is open, it drops those from that run's start until
   * its `work` returns, and the run rejects. You declare that nothing else needs their results. It throws, and drops
   * nothing, if a second `run` is open or the device draws to a canvas.
   */
  discard(device: GPUDevice): void;
  /** Submits no more, and loses nothing. It resolves once the GPU is free. */
  pause(): Promise<void>;
  resume(): void;
  /** Changes the bound, the duty or both, also for the work that is held. */
  configure(policy: Partial<Pick<Options, "stopWithin" | "duty">>): void;
  /** With `reset`, the next report and the timeline start from here. */
  report(options?: { reset?: boolean }): Report;
  /** Calls the listener after each batch. It gives a function that ends this. */
  onProgress(listener: (progress: Progress) => void): () => void;
  /** The latest 10,000 batches, as CSV for `qslice gaps`. */
  timeline(device?: GPUDevice): string;
  /** What has been learned, for the `costs` option of a later visit. */
  saveCosts(device?: GPUDevice): string;
  createJob(descriptor?: JobDescriptor, device?: GPUDevice): Job;
  createFrameJob(descriptor?: JobDescriptor, device?: GPUDevice): FrameJob;
  /** The device's second queue. Each call gives the same one. */
  backgroundQueue(device?: GPUDevice): BackgroundQueue;
  /** Sends all later calls of `device.queue` to the device's background queue, and gives that. It is for a library with a device of its own. */
  moveToBackground(device?: GPUDevice): BackgroundQueue;
  /** Submits what this device holds at once, and bounds it no more. The other devices stay bounded. */
  leaveOut(device: GPUDevice): void;
  /** Submits all that is held at once, and gives WebGPU its own methods back. */
  detach(): void;
}

/** What has run since `attach` or `install`. Times are milliseconds. */
export interface Report {
  /** The batches that are done. */
  batches: number;
  /** The slices of dispatches, render passes and copies in them. */
  slices: number;
  /** From a batch's submit until its completion was known, over each device's latest 10,000. */
  stopTime: { median: number; p99: number; max: number };
  /**
   * Present while long tasks or a busy machine delay completions by over half the bound, which no schedule can shorten: the longest
   * recent delay, and the stop time that results.
   */
  longDelay?: { p99: number; stopTime: number };
  /** The batches whose stop time passed the bound. */
  overruns: number;
  /** Submits that went ahead whatever the bound, since a canvas or an invalid call depended on them, or too much was held. */
  forcedSubmits: number;
  /** Why a dispatch or a render pass can't be sliced, saved costs were not loaded, or held work had to go. */
  warnings: string[];
}

/**
 * It stands in for `device.queue`, and its work runs in the time that the frames of the handle's canvases leave. Work on the two
 * queues keeps the order of its calls where one writes a buffer or a texture that the other uses. Background work that other work
 * has to wait for runs at once, whatever the pause or the duty.
 */
export interface BackgroundQueue extends GPUQueue {
  /** Submits no more of its work, and loses nothing. It resolves once the GPU has none. */
  pause(): Promise<void>;
  resume(): void;
  /** `duty` is the share of the time that its work may have the GPU, from 0.01 to 1. It is 1 at first. */
  configure(options: { duty: number }): void;
  /** That of its own batches. */
  report(): Report;
}

export interface JobDescriptor {
  /** Higher work goes first at every batch, and lower work is never starved. The device's own queue is "normal". */
  priority?: "low" | "normal" | "high";
  /** Drops the job's dispatches that are not submitted yet. Its promises reject with the reason. */
  signal?: AbortSignal;
}

/**
 * A queue of its own on the device. Its work runs in order, and behind any earlier work of other jobs
 * or of the device's queue that uses the same memory.
 */
export interface Job {
  /** Like `GPUQueue.submit`. It resolves once the GPU has been given all of it, so await it to stay just ahead. */
  submit(commandBuffers: Iterable<GPUCommandBuffer>): Promise<void>;
  writeBuffer(...args: Parameters<GPUQueue["writeBuffer"]>): void;
  writeTexture(...args: Parameters<GPUQueue["writeTexture"]>): void;
  /** Resolves once the job's work so far is done. It rejects after an abort, or if the device is lost. */
  onSubmittedWorkDone(): Promise<void>;
  /** Waits like `onSubmittedWorkDone`, and ends the job. */
  finish(): Promise<void>;
}

/** A job that runs only within the time that each frame gives it. */
export interface FrameJob extends Job {
  /** Whether it holds no work, so that the next should be submitted. */
  readonly isEmpty: boolean;
  /** Gives it this many milliseconds of the GPU. Call it once a frame, after the frame's own submit. It never waits. */
  pump(allowance: number): void;
}

/** Says that a result rests on work that `discard` or a job's signal dropped. */
export class DroppedWorkError extends Error {
  override readonly name = "DroppedWorkError";

  constructor() {
    super("qslice: this result needs GPU work that was dropped, by discard or a job's signal. If the library had cached that " +
      "work, as many do in their first run, create its model or session again. A pause or an aborted run drops nothing.");
  }
}
