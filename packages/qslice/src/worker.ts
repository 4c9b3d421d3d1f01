// Lets a page control the handle of a worker, through a MessageChannel.

import type { Handle } from "./api.js";

const METHODS = ["pause", "resume", "configure", "report"] as const;
type Method = (typeof METHODS)[number];

/** The methods of a handle that need none of the worker's objects. Each answers once the worker has made the call. */
export type RemoteHandle = { [Name in Method]: (...args: Parameters<Handle[Name]>) => Promise<Awaited<ReturnType<Handle[Name]>>> };

/** In the worker: answers the calls that come through this port, also those that were made before. */
export function serve(handle: Handle, port: MessagePort): void {
  port.onmessage = async ({ data: [id, name, args] }: MessageEvent<[number, Method, [never]]>) => {
    try {
      port.postMessage([id, true, await handle[name](...args)]);
    } catch (error) {
      port.postMessage([id, false, error]);
    }
  };
}

/** On the page: gives the handle that the channel's other port is served with. */
export function connect(port: MessagePort): RemoteHandle {
  const waiting = new Map<number, [(reason: unknown) => void, (value: unknown) => void]>();
  let calls = 0;
  port.onmessage = ({ data: [id, isDone, value] }: MessageEvent<[number, boolean, unknown]>) => {
    waiting.get(id)?.[isDone ? 1 : 0](value);
    waiting.delete(id);
  };
  const method = (name: Method) => (...args: unknown[]) => new Promise((resolve, reject) => {
    port.postMessage([++calls, name, args]);
    waiting.set(calls, [reject, resolve]);
  });
  return Object.fromEntries(METHODS.map((name) => [name, method(name)])) as RemoteHandle;
}
