// A submit that draws to a canvas can't be held past its frame. A long one can still go as several, which spares the watchdog.

import { isExpiring, viewDescriptors } from "./accesses.js";
import { isObject } from "./hooks.js";
import { textureOf } from "./passes.js";
import type { Recording } from "./recording.js";
import { isGpuObject, tagOf } from "./snapshot.js";
import type { Submission, SubmissionContext } from "./submission.js";
import { isValid } from "./validation.js";

/** No part is made shorter than this many milliseconds: the whole frame is late anyway, and a watchdog allows far more. */
const SHORTEST_PART = 50;
const MOST_PARTS = 64;
const MOST_KEPT = 16;

interface LongSubmit {
  /** The parts that its latest frame would have needed, and those that the latest two agree on. */
  latest: number;
  parts: number;
  /** Calls of it that are known to be valid. */
  valid?: readonly Recording[];
}

export class CanvasSubmits {
  /** For the signature of each submit whose latest frame was long. */
  readonly #long = new Map<number, LongSubmit>();
  #doneAt = 0;

  constructor(private readonly context: SubmissionContext) {}

  /** Gives the real queue all of it now. */
  issue(submission: Submission, bound: number): void {
    const { context } = this;
    const { signature, recordings } = submission;
    const known = this.#long.get(signature);
    // No part of an invalid submit may run, and there is no time to ask. So only the calls of an earlier frame are cut.
    const isKnown = known?.valid && this.#isSame(known.valid.map((it) => it.calls), recordings.map((it) => it.calls));
    const start = performance.now();
    submission.issueInParts(isKnown ? known.parts : 1);
    void context.realQueue.onSubmittedWorkDone().then(async () => {
      const took = performance.now() - Math.max(start, this.#doneAt);
      const latest = Math.min(Math.floor(took / Math.max(bound, SHORTEST_PART)), MOST_PARTS);
      this.#doneAt = performance.now();
      if (latest < 2) return void this.#long.delete(signature);
      if (this.#long.size > MOST_KEPT) this.#long.clear();
      // One late frame may have met a busy machine, and cutting the next ones would make that worse.
      const entry = this.#long.get(signature) ?? { latest: 1, parts: 1 };
      this.#long.set(signature, Object.assign(entry, { parts: Math.min(entry.latest, latest), latest }));
      if (entry.parts < 2 || isKnown) return;
      submission.prepareNext();
      if (await isValid(context, recordings, false)) entry.valid = recordings;
    }).catch(() => undefined);
  }

  /** Each frame has a texture of its own, so equal views of equal ones count as the same. */
  #isSame(a: unknown, b: unknown): boolean {
    if (a === b || !isObject(a) || !isObject(b)) return a === b;
    if (isGpuObject(a) || isGpuObject(b)) return (this.#describe(a) ?? 0) === this.#describe(b);
    const [mine, theirs] = [Object.entries(a), b as Record<string, unknown>];
    return mine.length === Object.keys(b).length && mine.every(([key, value]) => this.#isSame(value, theirs[key]));
  }

  #describe(object: object): string | undefined {
    const texture = tagOf(object)?.startsWith("GPUTexture") ? textureOf(object as GPUTextureView) : undefined;
    if (!texture || !isExpiring(texture, this.context)) return undefined;
    return [texture.width, texture.height, texture.format, texture.usage, JSON.stringify(viewDescriptors.get(object))].join();
  }
}
