// Maps and destroys, which must wait for the held work that uses their resource.
//
// They are hooked on the prototypes, since a resource may be older than the layer.

import { access, READ, type Resource, UNSEEN, viewedTextures, WRITE } from "./accesses.js";
import { Hooks, type Method, Slot } from "./hooks.js";
import type { Layer } from "./layer.js";
import { DroppedWorkError } from "./api.js";
import { expiring } from "./objects.js";
import { ALL, Operation } from "./operation.js";
import type { Stream } from "./stream.js";

/** `GPUMapMode.READ`, and `GPUTextureUsage.COPY_DST` or `GPUBufferUsage.MAP_WRITE`. */
const MAP_READ = 1;
const ANY_USAGE = 2;

const layers = new Set<Layer>();
const hooks = new Hooks();
const heldMaps = new Slot<{ layer: Layer; operation: Operation } | undefined>();
/** The layer that held the destroy, if one did. */
const destroyed = new Slot<{ layer?: Layer }>();

export function isDestroyed(resource: Resource): boolean {
  return destroyed.get(resource) !== undefined;
}

function holderOf(resource: Resource): [Layer, Stream] | undefined {
  for (const layer of layers) {
    const stream = layer.holder(layer.wasSeen(resource) ? [[resource, true]] : [[resource, true], [UNSEEN, false]]);
    if (stream) return [layer, stream];
  }
  return undefined;
}

function hookDestroy(prototype: object): void {
  const real = Reflect.get(prototype, "destroy") as Method;
  hooks.replace(prototype, "destroy", function (this: Resource): void {
    if (heldMaps.get(this)) (this as GPUBuffer).unmap();
    // No held work uses a mapped buffer, and its ranges must be detached at once.
    const isMapped = ((this as Partial<GPUBuffer>).mapState ?? "unmapped") !== "unmapped";
    const [layer, stream] = (!isMapped && holderOf(this)) || [];
    destroyed.set(this, { layer });
    if (layer && stream) layer.append(stream, new Operation(layer, [access(this, WRITE)], () => real.call(this)));
    else real.call(this);
  });
}

function hookMaps(prototype: GPUBuffer): void {
  const real = { mapAsync: Reflect.get(prototype, "mapAsync"), unmap: Reflect.get(prototype, "unmap") };
  const mapState = Object.getOwnPropertyDescriptor(prototype, "mapState");

  function map(buffer: GPUBuffer, args: Parameters<GPUBuffer["mapAsync"]>): Promise<void> {
    const [mode, offset, size] = args;
    const reads = mode === MAP_READ;
    const readsMarked = (layer: Layer): boolean => layer.marks.follow([access(buffer, reads ? READ : WRITE, offset, size)]);
    const layer = [...layers].find(readsMarked);
    if (layer && layer.runs.length === 0) return Promise.reject(new DroppedWorkError());
    // Some runtimes hang if a map fails. Inside `run` it succeeds, and `run` itself fails.
    for (const run of layer?.runs ?? []) run.error ??= new DroppedWorkError();
    return real.mapAsync.apply(buffer, args);
  }

  hooks.replace(prototype, "mapAsync", function (this: GPUBuffer, ...args: Parameters<GPUBuffer["mapAsync"]>): Promise<void> {
    // A second map, or one after a destroy, is an error that only the real call can raise.
    (heldMaps.get(this) ?? destroyed.get(this))?.layer?.force();
    // Each mode has the bit of the usage that it needs. A map that is sure to fail need not wait.
    const [layer, stream] = (this.mapState === "unmapped" && (this.usage & args[0]) !== 0 && holderOf(this)) || [];
    // The `then` takes the microtask that a held promise takes, so that all settle in their order.
    if (!layer || !stream) return map(this, args).then();
    return new Promise((resolve, reject) => {
      const operation = new Operation(layer, [access(this, WRITE)], () => {
        heldMaps.set(this, undefined);
        map(this, args).then(resolve, reject);
      });
      heldMaps.set(this, { layer, operation });
      layer.append(stream, operation);
    });
  });
  hooks.replace(prototype, "unmap", function (this: GPUBuffer): void {
    // A held map is made now, so that the unmap ends it with WebGPU's own errors.
    heldMaps.get(this)?.operation.issue(ALL);
    real.unmap.call(this);
  });
  hooks.define(prototype, "mapState", {
    get(this: GPUBuffer): unknown {
      return heldMaps.get(this) ? "pending" : mapState?.get?.call(this);
    },
  });
}

export function hookResources(layer: Layer): void {
  if (layers.add(layer).size > 1) return;
  // Node has no globals for the classes, so one object of each shows its prototype.
  const { real } = layer;
  const samples = [
    real.createBuffer({ size: 4, usage: ANY_USAGE }),
    real.createTexture({ size: [1], format: "r8unorm", usage: ANY_USAGE }),
    real.createQuerySet({ type: "occlusion", count: 1 }),
  ];
  for (const sample of samples) sample.destroy();
  const prototypes = samples.map((sample) => Object.getPrototypeOf(sample) as object) as [GPUBuffer, GPUTexture, GPUQuerySet];
  prototypes.forEach(hookDestroy);
  hookMaps(prototypes[0]);
  hooks.observe(prototypes[1], "createView", (view: GPUTextureView, _, texture) => viewedTextures.set(view, texture as GPUTexture));
  if (typeof GPUCanvasContext === "function") {
    hooks.observe(GPUCanvasContext.prototype, "getCurrentTexture", (texture: GPUTexture) => expiring.set(texture, true));
  }
}

export function unhookResources(layer: Layer): void {
  if (layers.delete(layer) && layers.size === 0) hooks.remove();
}
