// Kinds of long work, timed from outside qslice.

import { attach } from "../../dist/index.js";
import { Frames } from "/example/frames.js";
import { bind, commands, compile, digest, newDevice, read, sleep, storage } from "./kit.js";

const [WIDTH, HEIGHT] = [1280, 720];
const spin = (turns) => `var n = at.x * 7919u + at.y; for (var turn = 0u; turn < ${turns}; turn++) { n = n * 1664525u + (n >> 9u); }`;
/** Each sets `n` for the pixel `at`, at a cost that follows `load`. */
const BODIES = {
  even: spin("load"),
  fractal: `let c = vec2f(-0.6, 0) + (vec2f(at) - vec2f(640, 360)) * (5.3 / 1280); var z = vec2f(); var n = 0u;
    while (n < 8u * load && dot(z, z) < 4) { z = vec2f(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c; n++; }`,
  spot: spin("select(1u, 50u * load, distance(vec2f(at), vec2f(900, 500)) < 70)"),
};

function compute(device, { load, out }, body, isIndirect) {
  const pipeline = compile(device, `
    @group(0) @binding(0) var<uniform> load: u32;
    @group(0) @binding(1) var<storage, read_write> out: array<u32>;
    @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) { let at = id.xy; ${body} out[at.y * ${WIDTH} + at.x] = n; }`);
  const [group, grid] = [bind(device, pipeline.getBindGroupLayout(0), load, out), [WIDTH / 8, HEIGHT / 8, 1]];
  const buffer = device.createBuffer({ size: 12, usage: GPUBufferUsage.INDIRECT | GPUBufferUsage.COPY_DST });
  device.queue.writeBuffer(buffer, 0, Uint32Array.from(grid));
  return (encoder) => {
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    if (isIndirect) pass.dispatchWorkgroupsIndirect(buffer, 0);
    else pass.dispatchWorkgroups(...grid);
    pass.end();
  };
}

function render(device, { load, out }, body, layers) {
  const module = device.createShaderModule({ code: `
    @group(0) @binding(0) var<uniform> load: u32;
    @vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f { return vec4f(f32(i & 1) * 4 - 1, f32(i >> 1) * 4 - 1, 0, 1); }
    @fragment fn shade(@builtin(position) place: vec4f) -> @location(0) vec4f { let at = vec2u(place.xy); ${body} return unpack4x8unorm(n); }` });
  const [format, blend] = ["rgba8unorm", { srcFactor: "src-alpha", dstFactor: "one-minus-src-alpha" }];
  const pipeline = device.createRenderPipeline({ layout: "auto", vertex: { module }, fragment: { module, targets: [{ format, blend: { color: blend, alpha: blend } }] } });
  const texture = device.createTexture({ size: [WIDTH, HEIGHT], format, usage: GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC });
  const group = bind(device, pipeline.getBindGroupLayout(0), load);
  return (encoder) => {
    const pass = encoder.beginRenderPass({ colorAttachments: [{ view: texture.createView(), loadOp: "clear", storeOp: "store" }] });
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    for (let layer = 0; layer < layers; layer++) pass.draw(3);
    pass.end();
    encoder.copyTextureToBuffer({ texture }, { buffer: out, bytesPerRow: 4 * WIDTH }, [WIDTH, HEIGHT]);
  };
}

function copies(device, { out }) {
  const [a, b] = [storage(device, 1 << 28), storage(device, 1 << 28)];
  return (encoder) => {
    for (let turn = 0; turn < 8; turn++) {
      encoder.clearBuffer(a, out.size);
      encoder.copyBufferToBuffer(a, 0, b, 0, a.size);
    }
  };
}

export const KINDS = {
  even: (...args) => compute(...args, BODIES.even),
  fractal: (...args) => compute(...args, BODIES.fractal),
  "hot spot": (...args) => compute(...args, BODIES.spot),
  "turns long": (...args) => compute(...args, BODIES.even),
  indirect: (...args) => compute(...args, BODIES.fractal, true),
  fragment: (...args) => render(...args, BODIES.fractal, 1),
  "50 draws": (...args) => render(...args, spin("load / 100u"), 50),
  copies,
};

async function setUp(kind, stopWithin) {
  const stops = [];
  const { submit, onSubmittedWorkDone } = GPUQueue.prototype;
  const device = await newDevice();
  GPUQueue.prototype.submit = function (buffers) {
    const start = performance.now();
    submit.call(this, buffers);
    if (this === device.queue && buffers.length > 0) void onSubmittedWorkDone.call(this).then(() => stops.push(performance.now() - start));
  };
  const gpu = stopWithin && (await attach(device, { stopWithin }));
  const memory = { load: storage(device, 4, GPUBufferUsage.UNIFORM), out: storage(device, 4 * WIDTH * HEIGHT) };
  const encode = KINDS[kind](device, memory);
  const run = async (load) => {
    const start = performance.now();
    stops.length = 0;
    device.queue.writeBuffer(memory.load, 0, Uint32Array.of(load));
    device.queue.submit([commands(device, encode)]);
    await device.queue.onSubmittedWorkDone();
    return { wallMs: performance.now() - start, longest: Math.max(0, ...stops), stops: [...stops], slices: gpu && gpu.report({ reset: true }).slices };
  };
  return { run, bits: async () => digest(await read(device, memory.out)) };
}

/** Runs one kind several times on a new device. The kind that turns long is short ten times before each. */
export async function measure(kind, load, stopWithin, times) {
  const { run, bits } = await setUp(kind, stopWithin);
  const runs = [];
  while (runs.length < times) {
    for (let short = 0; kind === "turns long" && short < 10; short++) await run(1);
    runs.push({ ...(await run(load)), bits: await bits() });
  }
  return runs;
}

/** The frames a second of a canvas on a second device: idle, and beside an offscreen render pass. */
export async function framesBeside(load, stopWithin) {
  const { run } = await setUp("fragment", stopWithin);
  const frames = new Frames(document.querySelector("canvas"), document.querySelector("span"), await newDevice());
  const rate = async (work) => {
    let [count, isDone] = [0, false];
    const start = performance.now();
    for (void work.finally(() => (isDone = true)); !isDone; count++) await new Promise(requestAnimationFrame);
    return (1000 * count) / (performance.now() - start);
  };
  await run(load);
  const idle = await rate(sleep(2000));
  const work = run(load);
  const beside = await rate(work);
  frames.stop();
  return { idle, beside, wallMs: (await work).wallMs };
}
