// A device's background queue, whose work runs in the time that frames leave.

import type { BackgroundQueue } from "./api.js";
import { prototypeOf } from "./hooks.js";
import type { BackgroundStream, Layer } from "./layer.js";
import { Log } from "./log.js";
import { checkKeys, checkPolicy } from "./options.js";
import { VirtualQueue } from "./queue.js";
import type { Stream } from "./stream.js";

export class Background implements BackgroundStream {
  readonly stream: Stream;
  readonly log = new Log();
  readonly queue: BackgroundQueue;
  readonly owner = {};
  /** Whether it also takes the calls of the device's own queue. */
  takesAll = false;
  #duty = 1;
  #isPaused = false;
  /** The serial of its latest operation that other work waits for. */
  #needed = 0;

  constructor(private readonly layer: Layer) {
    this.stream = layer.open("low");
    const calls = new VirtualQueue(layer, this);
    const change = (set: () => void): void => {
      set();
      this.update();
    };
    const own: Omit<BackgroundQueue, keyof GPUQueue> & Record<string, unknown> = {
      label: "background",
      submit: (buffers: Iterable<GPUCommandBuffer>) => void calls.submit(buffers),
      writeBuffer: calls.writeBuffer.bind(calls),
      writeTexture: calls.writeTexture.bind(calls),
      copyExternalImageToTexture: calls.copyExternalImageToTexture.bind(calls),
      onSubmittedWorkDone: calls.onSubmittedWorkDone.bind(calls),
      pause: async () => {
        change(() => (this.#isPaused = true));
        await layer.realQueue.onSubmittedWorkDone().catch(() => undefined);
      },
      resume: () => change(() => (this.#isPaused = false)),
      configure: (options) => {
        checkKeys(options, ["duty"]);
        change(() => (this.#duty = checkPolicy({ ...options, stopWithin: 1 }).duty));
      },
      report: () => ({ ...Log.report([this.log]), warnings: Log.report([layer.log]).warnings }),
    };
    // A library may check that it is a GPUQueue.
    this.queue = Object.setPrototypeOf(own, prototypeOf(layer.device.queue)) as BackgroundQueue;
    this.update();
  }

  /** Other work waits for this operation, which therefore runs at once, whatever the pause or the duty. */
  need(serial: number): void {
    this.#needed = Math.max(this.#needed, serial);
    this.update();
  }

  /** Gives the stream what follows from the settings and from the work that is needed. */
  update(): void {
    const { stream, layer } = this;
    const [first] = stream.held();
    const isNeeded = first !== undefined && first.serial <= this.#needed;
    if (!layer.isClosed && stream.setPace(isNeeded ? 0 : this.#duty, this.#isPaused ? this.#needed : Infinity)) layer.wake(stream);
  }
}
