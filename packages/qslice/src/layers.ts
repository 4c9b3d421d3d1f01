// All open layers of this thread, for the hooks on prototypes. A layer lives only as long as its device.

import type { Layer } from "./layer.js";

const layers = new Set<WeakRef<Layer>>();

export function register(layer: Layer): WeakRef<Layer> {
  const weak = new WeakRef(layer);
  layers.add(weak);
  return weak;
}

export function findLayer(test: (layer: Layer) => unknown): Layer | undefined {
  for (const weak of layers) {
    const layer = weak.deref();
    if (!layer || layer.isClosed) layers.delete(weak);
    else if (test(layer)) return layer;
  }
  return undefined;
}

export function layerOf(device: GPUDevice): Layer | undefined {
  return findLayer((layer) => layer.device === device);
}
