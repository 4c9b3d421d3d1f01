// The loads that the benchmarks put on a page and on the machine.

import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";

export function spinOnEveryCore() {
  return Array.from({ length: availableParallelism() }, () => new Worker("for (;;);", { eval: true }));
}

/** Runs in a page, and keeps its thread in tasks of 70 ms, one after another. */
export function startLongTasks() {
  const task = () => {
    for (const end = performance.now() + 70; performance.now() < end; );
    setTimeout(task);
  };
  setTimeout(task);
}
