// Maps and destroys, which must wait for the held work that uses their resource.

import { access, isTexture, READ, type Resource, UNSEEN, viewDescriptors, viewedTextures, WRITE } from "./accesses.js";
import { hookMethod, hookOnce, prototypeOf, relay, sharedHooks, slot } from "./hooks.js";
import type { Layer } from "./layer.js";
import { findLayer, layerOf } from "./layers.js";
import { snapshot } from "./snapshot.js";
import { Operation } from "./stream.js";

/** `GPUMapMode.READ`, and `GPUTextureUsage.COPY_DST` or `GPUBufferUsage.MAP_WRITE`. */
const MAP_READ = 1;
const ANY_USAGE = 2;
/** Plain WebGPU also keeps a destroyed resource until the work on it is done, so only this share counts as held. */
const DESTROYED_SHARE = 1 / 8;

const heldMaps = slot<{ layer: Layer; map: () => void } | undefined>();
/** The layer that held the destroy, if one did. */
const destroyed = slot<{ layer?: Layer }>();

export function isDestroyed(resource: Resource): boolean {
  return destroyed.get(resource) !== undefined;
}

/** Makes `call` after the held work that uses the resource, and gives the layer that holds that. Without such work it does nothing. */
function holdBehindUsers(resource: Resource, call: () => void, bytes = 0): Layer | undefined {
  return findLayer((layer) => {
    const users = layer.order.conflicts(layer.wasSeen(resource) ? [[resource, true]] : [[resource, true], [UNSEEN, false]]);
    const latest = users.length > 0 && users.reduce((a, b) => (a.serial > b.serial ? a : b));
    if (latest) layer.append(new Operation(layer, [access(resource, WRITE)], call, bytes), latest.stream);
    return latest;
  });
}

function hookDestroy(prototype: object): void {
  hookMethod(prototype, "destroy", (real) => function (this: Resource): void {
    if (heldMaps.get(this)) (this as GPUBuffer).unmap();
    const { mapState = "unmapped", size = 0 } = this as Partial<GPUBuffer>;
    const bytes = isTexture(this) ? 4 * this.width * this.height * this.depthOrArrayLayers : size;
    // No held work uses a mapped buffer, and its ranges must be detached at once.
    const layer = mapState === "unmapped" ? holdBehindUsers(this, () => real.call(this), Math.ceil(bytes * DESTROYED_SHARE)) : undefined;
    destroyed.set(this, { layer });
    if (!layer) real.call(this);
  });
}

function hookMaps(prototype: GPUBuffer): void {
  const mapState = Object.getOwnPropertyDescriptor(prototype, "mapState");
  hookMethod(prototype, "mapAsync", (real) => function (this: GPUBuffer, ...args: Parameters<GPUBuffer["mapAsync"]>): Promise<unknown> {
    const [mode, offset, size] = args;
    // A second map, or one after a destroy, is an error that only the real call can raise.
    (heldMaps.get(this) ?? destroyed.get(this))?.layer?.force();
    return relay((follow) => {
      let isMade = false;
      const map = (): void => {
        if (isMade) return;
        isMade = true;
        heldMaps.set(this, undefined);
        const layer = findLayer(({ marks }) => marks.follow([access(this, mode === MAP_READ ? READ : WRITE, offset, size)]));
        const error = layer && !layer.runs.isDiscarding(layer) && layer.runs.readDropped(layer);
        follow(() => (error ? Promise.reject(error) : (real.apply(this, args) as Promise<unknown>)));
      };
      // Each mode has the bit of the usage that it needs. A map that is sure to fail need not wait.
      const layer = this.mapState === "unmapped" && (this.usage & mode) !== 0 && holdBehindUsers(this, map);
      if (!layer) map();
      else if (!isMade) heldMaps.set(this, { layer, map });
    });
  });
  hookMethod(prototype, "unmap", (real) => function (this: GPUBuffer): void {
    // A held map is made now, so that the unmap ends it with WebGPU's own errors.
    heldMaps.get(this)?.map();
    real.call(this);
  });
  sharedHooks.define(prototype, "mapState", {
    get(this: GPUBuffer): unknown {
      return heldMaps.get(this) ? "pending" : mapState?.get?.call(this);
    },
  });
}

export function hookResources({ real }: Layer): void {
  // Node has no globals for the classes, so one object of each shows its prototype.
  const samples = [
    real.createBuffer({ size: 4, usage: ANY_USAGE }),
    real.createTexture({ size: [1], format: "r8unorm", usage: ANY_USAGE }),
    real.createQuerySet({ type: "occlusion", count: 1 }),
  ] as const;
  hookOnce(prototypeOf(samples[0]), hookMaps);
  hookMethod(prototypeOf(samples[1]), "createView", (real) => function (this: GPUTexture, ...args: unknown[]): unknown {
    const copy = snapshot(args, "createView");
    const view = real.apply(this, copy) as GPUTextureView;
    if (copy[0]) viewDescriptors.set(view, copy[0]);
    viewedTextures.set(view, this);
    return view;
  });
  for (const sample of samples) {
    sample.destroy();
    hookDestroy(prototypeOf(sample));
  }
  if (typeof GPUCanvasContext !== "function") return;
  hookMethod(GPUCanvasContext.prototype, "configure", (real) => function (this: object, ...args: [GPUCanvasConfiguration]): void {
    real.apply(this, args);
    const layer = layerOf(args[0].device);
    if (layer) layer.drawsToCanvas = true;
  });
}
