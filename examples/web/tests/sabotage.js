// Faults that a sound adapter never has. Each function runs in the page, so it uses nothing from
// outside itself. Most give a switch that turns their fault on and off.

/** @typedef {(on: boolean) => void} Switch */

/**
 * Buffers with this label come back invalid, and the scope for memory errors says why.
 * @param {string} label
 * @returns {Switch}
 */
export function denyMemory(label) {
  const device = GPUDevice.prototype;
  const { createBuffer, pushErrorScope, popErrorScope } = device;
  /** @type {{ filter: string, error?: GPUError }[]} */
  const scopes = [];
  let active = false;
  device.pushErrorScope = function (filter) {
    scopes.push({ filter });
    return pushErrorScope.call(this, filter);
  };
  device.popErrorScope = async function () {
    const planted = scopes.pop()?.error;
    const real = await popErrorScope.call(this);
    return planted ?? real;
  };
  device.createBuffer = function (descriptor) {
    if (!active || descriptor.label !== label) return createBuffer.call(this, descriptor);
    const scope = scopes.findLast(({ filter }) => filter === "out-of-memory");
    if (!scope) throw new Error(`No scope would catch a failure of ${label}.`);
    scope.error = new GPUOutOfMemoryError("planted");
    pushErrorScope.call(this, "validation");
    const invalid = createBuffer.call(this, { ...descriptor, usage: 0 });
    popErrorScope.call(this);
    return invalid;
  };
  return (on) => (active = on);
}

/**
 * Maps of buffers whose label starts so are refused. The empty label stands for all.
 * @param {string} label
 * @returns {Switch}
 */
export function refuseMaps(label) {
  const { mapAsync } = GPUBuffer.prototype;
  let active = false;
  GPUBuffer.prototype.mapAsync = function (...args) {
    if (!active || !this.label.startsWith(label)) return mapAsync.apply(this, args);
    return Promise.reject(new DOMException("planted", "OperationError"));
  };
  return (on) => (active = on);
}

/**
 * No map is ever answered, as on a device that hangs.
 * @returns {Switch}
 */
export function stallMaps() {
  const { mapAsync } = GPUBuffer.prototype;
  return (on) => (GPUBuffer.prototype.mapAsync = on ? () => new Promise(() => {}) : mapAsync);
}

/**
 * No timer fires, which is the worst that a background tab can do. Maps are answered late.
 * @param {number[]} latencies In milliseconds, for one map after another, in a cycle.
 */
export function stopTimers(latencies) {
  const { setTimeout } = window;
  const { mapAsync } = GPUBuffer.prototype;
  Object.assign(window, { setTimeout: () => 0 });
  if (latencies.length === 0) return;
  let maps = 0;
  GPUBuffer.prototype.mapAsync = async function (...args) {
    const latency = latencies[maps++ % latencies.length];
    await mapAsync.apply(this, args);
    await new Promise((resolve) => setTimeout(resolve, latency));
    return undefined;
  };
}
