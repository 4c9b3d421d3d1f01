// One call of `queue.submit`, which goes to the real queue as it is or in parts.

import { UNSEEN } from "./accesses.js";
import type { Job } from "./core.js";
import { encodePart } from "./encoding.js";
import { type History, slicedKind } from "./history.js";
import { DroppedWorkError } from "./api.js";
import { hashText } from "./objects.js";
import { ALL, type Context, type Offer, Operation, type Owner, type Position } from "./operation.js";
import type { Recording } from "./recording.js";
import { addCalls, type Contents, type Cost, type Step } from "./steps.js";
import type { Stream } from "./stream.js";
import type { Twins } from "./twins.js";
import { isValid } from "./validation.js";

/** About what a recorded call takes of the heap. */
const CALL_BYTES = 256;
const SMALL_COPY_BYTES = 65_536;

export interface SubmissionContext extends Context {
  /** These two have the device's and the queue's own methods. */
  readonly real: GPUDevice;
  readonly realQueue: GPUQueue;
  readonly twins: Twins;
  readonly history: History;
  /** Asks for a turn of the scheduler, in which this stream goes on. */
  wake(stream?: Stream): void;
  /** Hears of each quantum or slice as it goes to the real queue. */
  issued(quantum: Issued): void;
}

export interface Issued {
  readonly kind: string;
  readonly signature: number;
  readonly isOneStep: boolean;
  readonly isSlice: boolean;
}

export class Submission extends Operation {
  readonly #steps: readonly Step[];
  /** A hash of its steps' kinds and rough sizes. */
  readonly #signature: number = 0;
  readonly #canBeCut: boolean;
  /** Whether it is offered as one quantum. That is settled at its first offer. */
  #isWhole?: boolean;
  /** Null while the device is being asked. */
  #isValid?: boolean | null;
  /** Whether it goes without the scheduler, and whether it also goes without its dispatches. */
  #isAborted = false;
  #isDropped = false;
  /** Whether it has read dropped work. */
  hasReadMarked = false;
  readonly hasUnknownBundle?: boolean;
  readonly #wake = (): void => this.context.wake(this.stream);
  /** The step to offer next, and whether it is being offered in slices. */
  #offered = 0;
  #isSlicing?: boolean;
  /** The step to issue next, and its workgroups that have been. */
  #step = 0;
  #start = 0;

  constructor(
    protected override readonly context: SubmissionContext,
    private readonly buffers: readonly GPUCommandBuffer[],
    private readonly recordings: readonly Recording[],
    private readonly owner?: Owner,
  ) {
    const contents: Contents = { steps: [], mentions: [], canBeCut: true };
    for (const { calls } of recordings) addCalls(contents, calls);
    for (const step of contents.steps) for (const access of step.accesses) contents.mentions.push(access);
    super(context, contents.mentions, () => undefined, recordings.reduce((bytes, { calls }) => bytes + CALL_BYTES * calls.length, 0));
    this.#steps = contents.steps;
    this.#canBeCut = contents.canBeCut;
    this.hasUnknownBundle = contents.hasUnknownBundle;
    for (const { kind, work } of contents.steps) this.#signature = hashText(kind, this.#signature ^ Math.round(2 * Math.log2(work + 1)));
  }

  /** Whether it only copies or clears a few bytes of one buffer. */
  get isSmallCopy(): boolean {
    const [step] = this.#steps;
    return this.#canBeCut && this.#steps.length === 1 && /^(copyBufferTo|clear)Buffer$/.test(step?.kind ?? "") && (step?.work ?? 0) <= SMALL_COPY_BYTES;
  }

  #wantsTwin(step: Step): boolean {
    return step.pass !== undefined && step.grid !== undefined && this.context.history.needsTwin(step.kind, step.work);
  }

  #mayNeedCut(): boolean {
    const steps = this.#steps;
    if (!this.#canBeCut || this.context.history.isShort(this.#signature)) return false;
    return steps.length > 1 || steps.some((step) => this.#wantsTwin(step));
  }

  /** Starts what a cut would have to wait for. */
  prepare(): void {
    if (!this.#mayNeedCut()) return;
    this.#validate();
    for (const step of this.#steps) {
      if (step.pass && this.#wantsTwin(step)) this.context.twins.canSlice(step);
    }
  }

  #validate(): boolean | null {
    if (this.#isValid !== undefined) return this.#isValid;
    void isValid(this.context, this.recordings, this.uses.has(UNSEEN)).then((verdict) => {
      this.#isValid = verdict;
      this.#wake();
    });
    return (this.#isValid = null);
  }

  get #wholeCost(): Cost {
    const [first] = this.#steps;
    if (first && this.#steps.length === 1) return first;
    return { kind: `${first?.kind ?? "submit"} and more #${this.#signature.toString(16)}`, work: 0 };
  }

  override offer(job: Job, submitted: Position): Offer {
    if (this.#isAborted) return "taken";
    if (this.#isWhole === undefined) {
      const canCut = this.#mayNeedCut() && this.#validate();
      if (canCut === null) return "blocked";
      this.#isWhole = !canCut;
    }
    if (this.#isWhole) {
      const { kind, work } = this.#wholeCost;
      return job.push(this.serial, this.#steps.length, kind, work) ? "taken" : "full";
    }
    const { twins } = this.context;
    for (let step; (step = this.#steps[this.#offered]); this.#offered++, this.#isSlicing = undefined) {
      const done = submitted.operation === this.serial && submitted.step === this.#offered && submitted.end < Infinity ? submitted.end : 0;
      this.#isSlicing ??= step.pass !== undefined && (done > 0 || this.#wantsTwin(step)) && twins.canSlice(step, this.#wake);
      if (this.#isSlicing === undefined) return "blocked";
      const isTaken = this.#isSlicing
        ? job.pushDivisible(this.serial, this.#offered, slicedKind(step.kind), step.work, done, twins.maxPerDimension)
        : job.push(this.serial, this.#offered, step.kind, step.work);
      if (!isTaken) return "full";
    }
    return "taken";
  }

  override rewind(): void {
    this.#offered = this.#step;
    this.#isSlicing = undefined;
  }

  override drop(): void {
    this.#isAborted = true;
    if (this.#canBeCut && this.#steps.slice(this.#step).some((step) => step.pass)) {
      this.#isDropped = true;
      if (this.#keepsAnything) this.#validate();
    }
  }

  get #keepsAnything(): boolean {
    return this.#steps.slice(this.#step).some((step) => !step.pass);
  }

  override issue(position: Position): void {
    if (this.#isAborted) {
      if (this.#isDropped && this.#isValid === null && this.#keepsAnything && position !== ALL) return;
    } else if (position.operation < this.serial) {
      return;
    }
    const count = this.#steps.length;
    const goesToEnd = this.#isAborted || position.operation > this.serial || position.step >= count;
    const [last, end] = goesToEnd ? [count - 1, Infinity] : [position.step, position.end];
    const isAll = last === count - 1 && end === Infinity;
    if ((isAll && this.#step === 0 && this.#start === 0 && !this.#isDropped) || this.#isValid === false) {
      this.#issueOriginal(position !== ALL && !this.#isAborted);
    } else {
      this.inScope(() => this.#issuePart(last, end));
    }
    if (isAll) this.markIssued();
  }

  #follow(step: Step): void {
    if (!this.context.marks.follow(step.accesses, this.#isDropped && step.pass !== undefined)) return;
    this.hasReadMarked = true;
    if (this.owner) this.owner.error ??= new DroppedWorkError();
  }

  #issueOriginal(wasScheduled: boolean): void {
    const { context } = this;
    this.inScope(() => context.realQueue.submit(this.buffers as GPUCommandBuffer[]));
    if (this.#isValid !== false) this.#steps.forEach((step) => this.#follow(step));
    if (!wasScheduled) return;
    if (this.#isWhole === false) context.history.fitted(this.#signature);
    context.issued({ kind: this.#wholeCost.kind, signature: this.#signature, isOneStep: this.#steps.length === 1, isSlice: false });
  }

  #issuePart(last: number, end: number): void {
    if (last < this.#step || (last === this.#step && end <= this.#start)) return;
    const steps = this.#steps.slice(this.#step, last + 1);
    const start = this.#start;
    [this.#step, this.#start] = end < Infinity ? [last, end] : [last + 1, 0];
    steps.forEach((step, index) => {
      const isSlice = (index === 0 && start > 0) || (index === steps.length - 1 && end < Infinity);
      this.#follow(step);
      if (!this.#isDropped) this.context.issued({ kind: step.kind, signature: this.#signature, isOneStep: true, isSlice });
    });
    if (this.#isDropped) encodePart(this.context, steps.filter((step) => !step.pass), 0, Infinity);
    else encodePart(this.context, steps, start, end);
  }
}
