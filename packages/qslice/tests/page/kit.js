// What the cases share. It works on a page, in a worker and in Node.

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function equal(actual, expected, what = "") {
  const [a, b] = [actual, expected].map((value) => JSON.stringify(value, (_, it) => (ArrayBuffer.isView(it) ? [...it] : it)));
  if (a !== b) throw new Error(`${what}: got ${a?.slice(0, 400)}, and expected ${b?.slice(0, 400)}`);
}

export function check(condition, what) {
  if (!condition) throw new Error(what);
}

/** The error that a call throws or rejects with. */
export async function failure(call) {
  const [outcome] = await Promise.allSettled([(async () => call())()]);
  check(outcome.status === "rejected", `${call} didn't fail`);
  return outcome.reason;
}

/** Gives a function that draws whole numbers below a limit. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

export async function newDevice(features = []) {
  const adapter = await navigator.gpu.requestAdapter();
  return adapter.requestDevice({ requiredFeatures: features.filter((name) => adapter.features.has(name)) });
}

export function storage(device, size, more = 0) {
  const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
  return device.createBuffer({ size, usage: STORAGE | COPY_SRC | COPY_DST | more });
}

export function staging(device, size) {
  return device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
}

export function commands(device, encode) {
  const encoder = device.createCommandEncoder();
  encode(encoder);
  return encoder.finish();
}

export async function read(device, buffer, size = buffer.size) {
  const copy = staging(device, size);
  device.queue.submit([commands(device, (encoder) => encoder.copyBufferToBuffer(buffer, 0, copy, 0, size))]);
  await copy.mapAsync(GPUMapMode.READ);
  const words = new Uint32Array(copy.getMappedRange().slice(0));
  copy.destroy();
  return words;
}

export function compile(device, code, layout = "auto") {
  return device.createComputePipeline({ layout, compute: { module: device.createShaderModule({ code }) } });
}

export function bind(device, layout, ...resources) {
  const entries = resources.map((resource, binding) => ({ binding, resource: "mapAsync" in resource ? { buffer: resource } : resource }));
  return device.createBindGroup({ layout, entries });
}

export function dispatch(encoder, pipeline, groups, grid, descriptor) {
  const pass = encoder.beginComputePass(descriptor);
  pass.setPipeline(pipeline);
  groups.forEach((group, index) => pass.setBindGroup(index, group));
  pass.dispatchWorkgroups(...grid);
  pass.end();
}

/** A kernel that sets each word of its output to one more than its input's, after `rounds` of busy work. */
export function incrementer(device, rounds) {
  const pipeline = compile(device, `
    @group(0) @binding(0) var<storage, read> input: array<u32>;
    @group(0) @binding(1) var<storage, read_write> output: array<u32>;
    @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
      var word = input[id.x] | 1u;
      for (var round = 0u; round < ${rounds}u; round++) { word = (word * word + 2u * round) | 1u; }
      output[id.x] = input[id.x] + (word & 1u);
    }`);
  const encode = (encoder, input, output, descriptor) => {
    dispatch(encoder, pipeline, [bind(device, pipeline.getBindGroupLayout(0), input, output)], [output.size / 4], descriptor);
  };
  return Object.assign((input, output) => commands(device, (encoder) => encode(encoder, input, output)), { encode, pipeline });
}

export async function digest(array) {
  return String(new Uint32Array(await crypto.subtle.digest("SHA-256", array)));
}
