// One call of `queue.submit`, which goes to the real queue as it is or in parts.

import { UNSEEN } from "./accesses.js";
import { planCopy } from "./copies.js";
import type { Job } from "./core.js";
import { encodePart, isSlice } from "./encoding.js";
import { type History, slicedKind } from "./history.js";
import { DroppedWorkError } from "./api.js";
import { hashText } from "./objects.js";
import { planPass } from "./passes.js";
import type { Plan } from "./plans.js";
import type { Recording } from "./recording.js";
import { addCalls, type Contents, type Cost, type Step } from "./steps.js";
import type { SlicedPipelines } from "./sliced-pipelines.js";
import { ALL, type Context, type Offer, Operation, type Owner, type Position, type Stream } from "./stream.js";
import { isValid } from "./validation.js";

/** About what a recorded call takes of the heap. */
const CALL_BYTES = 256;
const SMALL_COPY_BYTES = 65_536;
/** A short submit of more steps is not asked whether one of them should begin with a sample. */
const FEW_STEPS = 8;

export interface SubmissionContext extends Context {
  /** These two have the device's and the queue's own methods. */
  readonly real: GPUDevice;
  readonly realQueue: GPUQueue;
  readonly slicedPipelines: SlicedPipelines;
  readonly history: History;
  warn(message: string): void;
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
  /** The share of its submit that ends with it, in which each step counts the same. */
  readonly share: number;
}

export class Submission extends Operation {
  readonly #steps: readonly Step[];
  /** A hash of its steps' kinds and rough sizes. */
  readonly signature: number = 0;
  readonly #canBeCut: boolean;
  /** Whether it is offered as one quantum. That is settled at its first offer. */
  #isWhole?: boolean;
  /** Null while the device is being asked. */
  #isValid?: boolean | null;
  /** Whether it goes without the scheduler, and whether it goes without its dispatches. */
  #isAborted = false;
  #isDropped = false;
  /** Whether it has read dropped work. */
  hasReadMarked = false;
  readonly hasUnknownBundle?: boolean;
  readonly #wake = (): void => this.context.wake(this.stream);
  /** The step to offer next, and whether it is being offered in slices. */
  #offered = 0;
  #isSlicing?: boolean;
  /** The step to issue next, and its items that have been. */
  #step = 0;
  #start = 0;

  constructor(
    protected override readonly context: SubmissionContext,
    private readonly buffers: readonly GPUCommandBuffer[],
    readonly recordings: readonly Recording[],
    private readonly owner?: Owner,
  ) {
    const contents: Contents = { steps: [], mentions: [], canBeCut: true };
    for (const { calls } of recordings) addCalls(contents, calls);
    for (const step of contents.steps) for (const access of step.accesses) contents.mentions.push(access);
    super(context, contents.mentions, () => undefined, recordings.reduce((bytes, { calls }) => bytes + CALL_BYTES * calls.length, 0));
    this.#steps = contents.steps;
    this.#canBeCut = contents.canBeCut;
    this.hasUnknownBundle = contents.hasUnknownBundle;
    for (const { kind, work } of contents.steps) this.signature = hashText(kind, this.signature ^ Math.round(2 * Math.log2(work + 1)));
  }

  /** Whether it only copies or clears a few bytes of one buffer. */
  get isSmallCopy(): boolean {
    const [step] = this.#steps;
    return this.#canBeCut && this.#steps.length === 1 && /^(copyBufferTo|clear)Buffer$/.test(step?.kind ?? "") && (step?.work ?? 0) <= SMALL_COPY_BYTES;
  }

  /** How a step is cut. Null if it isn't, and undefined while its sliced copy compiles. */
  #planOf(step: Step, retry?: () => void): Plan | null | undefined {
    const { history, slicedPipelines } = this.context;
    if (step.plan !== undefined) return step.plan;
    if (step.pass) return !step.grid || history.needsSlicedCopy(step.kind, step.work) ? (step.plan = slicedPipelines.plan(step, retry)) : null;
    const [first] = step.calls;
    if (first?.name === "beginRenderPass") return (step.plan = planPass(step.calls, (reason) => this.context.warn(`"${step.kind}" can't be sliced: ${reason}`)));
    return (step.plan = first && /^(copy|clear)/.test(first.name) ? planCopy(first) : null);
  }

  /** It starts the sliced copies that a cut would have to wait for. */
  #hasPlans(steps = this.#steps): boolean {
    return steps.filter((step) => this.#planOf(step) !== null).length > 0;
  }

  #mayNeedCut(): boolean {
    return this.#canBeCut && !this.context.history.isShort(this.signature) && (this.#hasPlans() || this.#steps.length > 1);
  }

  /** Whether the scheduler wants a sample of work that has been short. No sliced copy is compiled for that alone. */
  #wantsSample(job: Job): boolean {
    const { history, slicedPipelines } = this.context;
    return this.#canBeCut && this.#steps.some((step) => {
      const isAsked = history.isLong(step.kind) || (step.pass && this.#steps.length <= FEW_STEPS && slicedPipelines.has(step.pipeline));
      const plan = isAsked && this.#planOf(step);
      return plan && job.wouldCut(slicedKind(step.kind), plan.list);
    });
  }

  /** Starts what a cut would have to wait for. */
  prepare(): void {
    if (this.#mayNeedCut()) this.#validate();
  }

  /** Compiles the sliced copies that a later submit of the same calls will need. */
  prepareNext(): void {
    this.#hasPlans();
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
    return { kind: `${first?.kind ?? "submit"} and more #${this.signature.toString(16)}`, work: 0 };
  }

  override offer(job: Job, submitted: Position): Offer {
    if (this.#isAborted) return "taken";
    if (this.#isWhole === undefined) {
      const canCut = (this.#isValid !== undefined || this.#isDropped || this.#mayNeedCut() || this.#wantsSample(job)) && this.#validate();
      if (canCut === null) return "blocked";
      this.#isWhole = !canCut;
    }
    if (this.#isWhole) {
      const { kind, work } = this.#wholeCost;
      return job.push(this.serial, this.#steps.length, kind, work) ? "taken" : "full";
    }
    for (let step; (step = this.#steps[this.#offered]); this.#offered++, this.#isSlicing = undefined) {
      const done = submitted.operation === this.serial && submitted.step === this.#offered && submitted.end < Infinity ? submitted.end : 0;
      const isDropped = this.#isDropped && step.pass !== undefined;
      const plan = isDropped || this.#isSlicing === false ? null : this.#planOf(step, this.#wake);
      if (plan === undefined) return "blocked";
      this.#isSlicing = plan !== null;
      const isTaken = plan
        ? job.pushDivisible(this.serial, this.#offered, slicedKind(step.kind), plan.list, done)
        : job.push(this.serial, this.#offered, isDropped ? "dropped" : step.kind, step.work);
      if (!isTaken) return "full";
    }
    return "taken";
  }

  override rewind(): void {
    this.#offered = this.#step;
    this.#isSlicing = undefined;
  }

  override drop(): void {
    const rest = this.#steps.slice(this.#step);
    // A render pass or a copy that may be long is kept, and stays within the bound.
    this.#isAborted = !this.#canBeCut || this.#isValid === false || !this.#hasPlans(rest.filter((step) => !step.pass));
    if (this.#canBeCut && rest.some((step) => step.pass)) {
      this.#isDropped = true;
      this.#isWhole &&= undefined;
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

  /** Gives the real queue all of it now, with each dispatch and render pass in this many parts if it can be cut. It must be valid. */
  issueInParts(parts: number): void {
    this.#steps.forEach((step, index) => {
      const plan = parts > 1 && this.#canBeCut && (step.pass ?? step.calls[0]?.begins) ? this.#planOf(step) : null;
      for (let part = 1; plan && part < parts; part++) this.#issuePart(index, plan.cutAt(part / parts));
    });
    this.issue(ALL);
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
    if (this.#isWhole === false) context.history.fitted(this.signature);
    context.issued({ kind: this.#wholeCost.kind, signature: this.signature, isOneStep: this.#steps.length === 1, isSlice: false, share: 1 });
  }

  #issuePart(last: number, end: number): void {
    if (last < this.#step || (last === this.#step && end <= this.#start)) return;
    const steps = this.#steps.slice(this.#step, end > 0 ? last + 1 : last);
    const pieces = steps.map((step, index) => ({ step, start: index === 0 ? this.#start : 0, end: this.#step + index === last ? end : Infinity }));
    [this.#step, this.#start] = end < Infinity ? [last, end] : [last + 1, 0];
    steps.forEach((step) => this.#follow(step));
    const kept = pieces.filter(({ step }) => !(this.#isDropped && step.pass));
    const share = (this.#step + this.#start / (this.#steps[this.#step]?.plan?.items ?? Infinity)) / this.#steps.length;
    for (const piece of kept) this.context.issued({ kind: piece.step.kind, signature: this.signature, isOneStep: true, isSlice: isSlice(piece), share });
    encodePart(this.context, kept);
  }
}
