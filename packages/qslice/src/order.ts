// The order between held operations, whichever streams they are in.

import type { Resource } from "./accesses.js";
import type { Operation } from "./stream.js";

/** Each resource that a call refers to, and whether it changes it. */
export type Uses = Iterable<readonly [Resource, boolean]>;

/** The latest held operation that changes a resource, and those that have read it since. */
interface Users {
  writer?: Operation;
  readers: Set<Operation>;
}

export class Order {
  /** Oldest first. */
  readonly held = new Set<Operation>();
  /** The memory that they keep alive. */
  bytes = 0;
  readonly #users = new Map<Resource, Users>();

  /** The held operations that these uses must not overtake. What those wait for in turn is left out. */
  conflicts(uses: Uses): Operation[] {
    const earlier = new Set<Operation>();
    for (const [resource, changes] of uses) {
      const users = this.#users.get(resource);
      if (users?.writer) earlier.add(users.writer);
      if (users && changes) for (const reader of users.readers) earlier.add(reader);
    }
    return [...earlier];
  }

  /** These operations and all that they wait for, oldest first. */
  withNeeds(operations: Iterable<Operation>): Operation[] {
    const all = new Set(operations);
    for (const operation of all) for (const need of operation.needs) if (!need.isIssued) all.add(need);
    return [...all].sort((a, b) => a.serial - b.serial);
  }

  add(operation: Operation): void {
    this.held.add(operation);
    this.bytes += operation.bytes;
    for (const [resource, changes] of operation.uses) {
      const users = this.#users.get(resource);
      if (changes) this.#users.set(resource, { writer: operation, readers: new Set() });
      else if (users) users.readers.add(operation);
      else this.#users.set(resource, { readers: new Set([operation]) });
    }
  }

  delete(operation: Operation): void {
    this.held.delete(operation);
    this.bytes -= operation.bytes;
    for (const resource of operation.uses.keys()) {
      const users = this.#users.get(resource);
      if (users?.writer === operation) users.writer = undefined;
      users?.readers.delete(operation);
      if (!users?.writer && !users?.readers.size) this.#users.delete(resource);
    }
  }
}
