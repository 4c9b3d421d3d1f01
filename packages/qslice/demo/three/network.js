// A convolutional network with seeded weights, on TensorFlow.js. Nothing here knows of qslice.

const CHANNELS = [3, 16, 16, 16, 16, 16, 16];

/** Gives a function that runs it on a square image. @param {GPUDevice} device @param {GPUQueue} queue @param {number} side */
export async function loadNetwork(device, queue, side) {
  const { tf } = globalThis;
  tf.removeBackend("webgpu");
  tf.registerBackend("webgpu", () => Object.assign(new tf.WebGPUBackend(device, device.adapterInfo), { queue }));
  if (!(await tf.setBackend("webgpu"))) throw new Error("TensorFlow.js found no WebGPU.");
  const random = (shape, seed) => tf.randomNormal(shape, 0, 0.15, "float32", seed);
  const image = random([1, side, side, CHANNELS[0]], 1);
  const filters = CHANNELS.slice(1).map((outputs, layer) => random([3, 3, CHANNELS[layer], outputs], 2 + layer));
  return async () => {
    const output = tf.tidy(() => filters.reduce((x, filter) => tf.relu(tf.conv2d(x, filter, 1, "same")), image));
    const data = await output.data();
    output.dispose();
    return data;
  };
}
