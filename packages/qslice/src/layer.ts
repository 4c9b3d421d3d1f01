// One device's virtual queue: the streams, the order between them, and their scheduler.

import type { Resource } from "./accesses.js";
import { Driver, type Timing } from "./driver.js";
import { earlyCheck } from "./early-check.js";
import { History } from "./history.js";
import { Hooks, unhooked } from "./hooks.js";
import { Log } from "./log.js";
import { Marks } from "./marks.js";
import { creators, expiring, watchCreations } from "./objects.js";
import { ALL, type Operation, type Owner, type Position } from "./operation.js";
import type { Policy } from "./options.js";
import { ErrorScopes } from "./scopes.js";
import { Stream } from "./stream.js";
import type { Issued, SubmissionContext } from "./submission.js";
import { Twins } from "./twins.js";

export const PRIORITIES = ["low", "normal", "high"] as const;

function identity({ adapterInfo }: GPUDevice): string {
  const { vendor, architecture, device, description } = adapterInfo;
  // A browser doesn't name its driver, and its own version decides what shaders compile to.
  return [vendor, architecture, device, description, (globalThis.navigator as Navigator | undefined)?.userAgent].join(" ");
}

export class Layer implements SubmissionContext {
  readonly hooks = new Hooks();
  readonly real: GPUDevice;
  readonly realQueue: GPUQueue;
  readonly scopes: ErrorScopes;
  readonly marks = new Marks((resource) => this.wasSeen(resource));
  readonly history = new History();
  readonly log = new Log();
  readonly twins: Twins;
  readonly driver: Driver;
  /** That of the device's own queue. */
  readonly main: Stream;
  /** The calls of `run` that are under way. */
  runs: readonly Owner[] = [];
  isLost = false;
  isClosed = false;
  readonly #streams = new Map<number, Stream>();
  /** The quanta of the batch that is being submitted. */
  #batch: Issued[] = [];

  constructor(readonly device: GPUDevice, policy: Policy) {
    // In Node each read of the property gives a new object.
    this.hooks.define(device, "queue", { value: device.queue });
    this.real = unhooked(device);
    this.realQueue = unhooked(device.queue);
    const limit = device.limits.maxComputeWorkgroupsPerDimension;
    this.twins = new Twins(this.real, this.realQueue, limit, () => this.wake(), (message) => this.log.warn(message));
    const client = { submit: this.#submit.bind(this), turn: () => this.#turn() };
    this.driver = new Driver(this.realQueue, client, identity(device), policy);
    this.scopes = new ErrorScopes(this.real, device, this.hooks);
    this.main = this.open("normal");
    watchCreations(device, this.hooks, this.hooks, () => (this.marks.any ? earlyCheck(this.marks, () => this.runs.length === 0) : undefined));
  }

  wasSeen(resource: Resource): boolean {
    return creators.get(resource) === this.hooks || expiring.get(resource) === true;
  }

  wake(): void {
    this.driver.wake();
  }

  issued(quantum: Issued): void {
    this.#batch.push(quantum);
  }

  open(priority: (typeof PRIORITIES)[number], isPumped = false): Stream {
    const stream = new Stream(this.driver.scheduler, PRIORITIES.indexOf(priority), isPumped);
    this.#streams.set(stream.id, stream);
    return stream;
  }

  /** Ends a stream that holds nothing. */
  end(stream: Stream): void {
    if (!this.isClosed) stream.rewind();
    this.#streams.delete(stream.id);
    this.wake();
  }

  #submit(stream: number, position: Position): ((timing: Timing) => void) | undefined {
    const batch: Issued[] = (this.#batch = []);
    this.#streams.get(stream)?.issue(position);
    this.#batch = [];
    const [first] = batch;
    return first && ((timing) => {
      const bound = this.driver.policy.stopWithin;
      const ran = timing.knownAt - Math.max(timing.submitStart, timing.previousKnownAt);
      if (ran > bound / 2) {
        for (const { signature, kind, isOneStep } of batch) this.history.wasLong(signature, isOneStep && batch.length === 1 ? kind : undefined);
      }
      this.log.add(batch, timing, bound);
    });
  }

  #turn(): void {
    // What one stream issues may be all that another was waiting for.
    for (let hasMoved = true; hasMoved; ) {
      hasMoved = false;
      for (const stream of this.#streams.values()) {
        hasMoved = stream.issue() || hasMoved;
        if (!stream.isPumped) stream.offer(true);
      }
    }
  }

  /** The stream that holds the latest operation which these uses must not overtake. */
  holder(uses: Iterable<[Resource, boolean]>): Stream | undefined {
    let [holder, latest]: [Stream | undefined, number] = [undefined, 0];
    for (const stream of this.#streams.values()) {
      const serial = stream.conflict(uses)?.serial ?? 0;
      if (serial > latest) [holder, latest] = [stream, serial];
    }
    return holder;
  }

  /** Puts an operation at the end of a stream, and behind the work of others on the same memory. */
  append(stream: Stream, operation: Operation): void {
    if (this.isLost || this.isClosed) return operation.issue(ALL);
    for (const other of this.#streams.values()) {
      const earlier = other === stream ? undefined : other.conflict(operation.uses)?.serial;
      if (earlier) operation.blockers.push(() => other.holdsUpTo(earlier));
    }
    operation.hold();
    stream.append(operation);
    stream.issue();
    // The program may go on encoding for long, and the GPU shouldn't wait for that.
    if (operation.offer && !stream.isPumped) stream.offer(false);
    this.wake();
  }

  /** Issues at once, whatever the bound, the held work that these uses depend on, or without any all. */
  force(uses?: ReadonlyMap<Resource, boolean>): void {
    if (uses && !this.holder(uses)) return;
    const needed = new Map(uses);
    const held = [...this.#streams.values()].flatMap((stream) => [...stream.held()].map((operation) => ({ stream, operation })));
    const forced = held.sort((a, b) => b.operation.serial - a.operation.serial).filter(({ operation }) => {
      const isNeeded = !uses || [...operation.uses].some(([resource, changes]) => needed.has(resource) && (changes || needed.get(resource)));
      if (isNeeded) for (const [resource, changes] of operation.uses) needed.set(resource, changes || needed.get(resource) === true);
      return isNeeded;
    });
    const disturbed = new Set(forced.filter(({ stream, operation }) => stream.hasOffered(operation)).map(({ stream }) => stream));
    for (const { operation } of forced.reverse()) {
      this.log.forced += Number(operation.offer !== undefined);
      operation.issue(ALL);
    }
    for (const stream of this.#streams.values()) stream.prune();
    this.#resume(disturbed);
  }

  /** Drops the held dispatches of a run or a job that was aborted. */
  drop(owner: Owner): void {
    const disturbed = new Set<Stream>();
    for (const stream of this.#streams.values()) {
      for (const operation of stream.held()) {
        if (!operation.owners.includes(owner)) continue;
        operation.drop?.();
        disturbed.add(stream);
      }
    }
    this.#resume(disturbed);
  }

  #resume(disturbed: Iterable<Stream>): void {
    for (const stream of disturbed) stream.rewind();
    for (const stream of this.#streams.values()) stream.issue();
    this.wake();
  }

  setPolicy(policy: Policy): void {
    if (this.isClosed) return;
    this.driver.scheduler.setPolicy(policy.stopWithin, policy.duty);
    if (policy.stopWithin < this.driver.policy.stopWithin) this.history.forgetShort();
    this.driver.policy = policy;
    this.wake();
  }

  setPaused(isPaused: boolean): void {
    if (!this.isClosed) this.driver.scheduler.setPaused(isPaused);
    this.wake();
  }

  /** Submits all that is held, and gives the device its own methods back. */
  close(): void {
    this.force();
    for (const stream of this.#streams.values()) stream.rewind();
    this.isClosed = true;
    this.hooks.remove();
    this.driver.close();
  }
}
