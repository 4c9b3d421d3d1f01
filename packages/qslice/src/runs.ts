// The calls of `run` whose functions have not returned, and what a discard does to them.

import { DroppedWorkError } from "./api.js";
import { nextSerial, type Stream } from "./stream.js";

/** What a discard needs of a device's layer. */
interface Discardable {
  readonly drawsToCanvas: boolean;
  readonly main: Stream;
  readonly demoted: Iterable<Stream>;
  drop(stream: Stream, since?: number): void;
}

interface Run {
  /** The serial of the first operation that may be its own. */
  readonly since: number;
  readonly returned: Promise<unknown>;
  /** Rejects its promise at once. Its function goes on. */
  readonly stop: (reason: unknown) => void;
  /** The devices whose dispatches are dropped until its function returns. */
  readonly discarded: WeakSet<Discardable>;
}

export class Runs {
  readonly #open = new Set<Run>();
  readonly #stopped = new Set<Run>();
  readonly #everDiscarded = new WeakSet<Discardable>();

  /** `onAbort` is called if the signal aborts while `work` is under way. */
  run<T>(work: () => T | Promise<T>, signal: AbortSignal | undefined, onAbort: () => void): Promise<T> {
    let run: Run | undefined;
    let abort = (): void => undefined;
    return new Promise<T>((resolve, reject) => {
      const stop = (reason: unknown): void => {
        if (run && this.#open.has(run)) this.#stopped.add(run);
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- A signal's reason may be anything.
        reject(reason);
      };
      abort = () => {
        if (run) onAbort();
        stop(signal?.reason);
      };
      const start = (): void => {
        if (signal?.aborted) return stop(signal.reason);
        // A library may refuse a second call while it is inside the first, as ONNX Runtime does.
        for (const earlier of this.#stopped) return void earlier.returned.then(start);
        let markReturned = (): void => undefined;
        const own = (run = { since: nextSerial(), returned: new Promise<void>((done) => (markReturned = done)), stop, discarded: new WeakSet() });
        this.#open.add(own);
        (async () => work())().finally(() => {
          this.#open.delete(own);
          this.#stopped.delete(own);
          markReturned();
        }).then(resolve, reject);
      };
      signal?.addEventListener("abort", abort);
      start();
    }).finally(() => signal?.removeEventListener("abort", abort));
  }

  get #sole(): Run | undefined {
    return this.#open.size === 1 ? this.#open.values().next().value : undefined;
  }

  discard(layer: Discardable): void {
    const refuse = (reason: string): Error => new Error(`qslice: nothing was discarded, since ${reason}, so the held work may be someone else's`);
    if (this.#open.size > 1) throw refuse(`${this.#open.size} calls of run are open`);
    if (layer.drawsToCanvas) throw refuse("this device draws to a canvas, or to another texture that qslice didn't see created");
    const run = this.#sole;
    this.#everDiscarded.add(layer);
    run?.discarded.add(layer);
    run?.stop(new DroppedWorkError());
    for (const stream of [...layer.demoted, layer.main]) layer.drop(stream, run?.since);
  }

  /** Whether the function of a discarded run is still submitting to this device. It is let run to its end, on wrong data. */
  isDiscarding(layer: Discardable): boolean {
    return this.#sole?.discarded.has(layer) === true && !layer.drawsToCanvas;
  }

  /** Fails the run that has read dropped work, since some runtimes hang on a failed map, or hide its error. */
  readDropped(layer: Discardable): DroppedWorkError {
    const error = new DroppedWorkError();
    if (this.#everDiscarded.has(layer)) this.#sole?.stop(error);
    return error;
  }
}
