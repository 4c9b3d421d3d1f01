// Render passes, indirect dispatches and copies in slices, against plain WebGPU.

import { attach } from "../../dist/index.js";
import { attached, spy } from "./case-kit.js";
import { bind, check, commands, compile, digest, dispatch, equal, failure, incrementer, newDevice, read, seeded, storage } from "./kit.js";

/** Triangles at places that follow from their indices. The loop makes the pass one that may be long. */
const triangles = (turns) => `
  struct Corner { @builtin(position) at: vec4f, @location(0) tint: vec4f }
  fn hash(seed: u32) -> u32 { let mixed = (seed ^ (seed >> 13)) * 2654435761u; return mixed ^ (mixed >> 15); }
  @vertex fn corner(@builtin(vertex_index) vertex: u32, @builtin(instance_index) instance: u32) -> Corner {
    let place = unpack4x8unorm(hash(hash(vertex + 1) + instance));
    return Corner(vec4f(3 * place.xy - 1.5, place.z, 1), place);
  }
  @fragment fn shade(in: Corner) -> @location(0) vec4f {
    var seed = u32(in.at.x) + 999 * u32(in.at.y);
    ${turns ? `for (var turn = 0; turn < ${turns}; turn++) { seed = hash(seed); }` : ""}
    return in.tint * unpack4x8unorm(seed) + fwidth(sin(in.at.x * in.at.y));
  }`;
const [COLOR, DEPTH] = ["rgba8unorm", "depth24plus-stencil8"];

function painter(device, turns, sampleCount = 1, hasDepth = false) {
  const module = device.createShaderModule({ code: triangles(turns) });
  const [blend, face] = [{ srcFactor: "src-alpha", dstFactor: "one-minus-constant" }, { compare: "greater", passOp: "increment-clamp" }];
  return device.createRenderPipeline({
    layout: "auto",
    vertex: { module },
    multisample: { count: sampleCount },
    depthStencil: hasDepth ? { format: DEPTH, depthWriteEnabled: true, depthCompare: "less", stencilFront: face, stencilBack: face } : undefined,
    fragment: { module, targets: [{ format: COLOR, blend: { color: blend, alpha: blend } }] },
  });
}

function filled(device, usage, words) {
  const buffer = device.createBuffer({ size: 4 * words.length, usage: usage | GPUBufferUsage.COPY_DST });
  device.queue.writeBuffer(buffer, 0, Uint32Array.from(words));
  return buffer;
}

/** A pass with blending, depth and stencil. It may have samples, a mip level, scissors, bundles and indirect draws. */
function render(device, draw, obstacle) {
  const [width, height, sampleCount, level] = [20 + draw(108), 20 + draw(108), 1 + 3 * draw(2), draw(2)];
  const { RENDER_ATTACHMENT: usage, COPY_SRC, TRANSIENT_ATTACHMENT } = GPUTextureUsage;
  const texture = device.createTexture({ size: [width << level, height << level], mipLevelCount: 1 + level, format: COLOR, usage: usage | COPY_SRC });
  const view = (format, more = 0) => device.createTexture({ size: [width, height], sampleCount, format, usage: usage | more }).createView();
  const [shown, pipeline] = [texture.createView({ baseMipLevel: level }), painter(device, 3, sampleCount, true)];
  const [counts, indices] = [filled(device, GPUBufferUsage.INDIRECT, [6, 2, 30, 0]), filled(device, GPUBufferUsage.INDEX, [5, 9, 2, 7, 1, 8, 3])];
  const bundleEncoder = device.createRenderBundleEncoder({ colorFormats: [COLOR], depthStencilFormat: DEPTH, sampleCount });
  bundleEncoder.setPipeline(pipeline);
  bundleEncoder.draw(6, 2, 60);
  const bundles = [bundleEncoder.finish(), device.createRenderBundleEncoder({ colorFormats: [COLOR], depthStencilFormat: DEPTH, sampleCount }).finish()];
  const [out, queries] = [storage(device, 512 * 128 + 256, GPUBufferUsage.QUERY_RESOLVE), device.createQuerySet({ type: "occlusion", count: 1 })];
  device.queue.submit([commands(device, (encoder) => {
    const target = sampleCount > 1 ? { view: view(COLOR), resolveTarget: shown, storeOp: "discard" } : { view: shown, storeOp: "store" };
    const pass = encoder.beginRenderPass({
      label: "triangles",
      colorAttachments: [{ ...target, loadOp: "clear", clearValue: [0, 1, 0, 1] }],
      depthStencilAttachment: { view: view(DEPTH, obstacle === "transient" ? TRANSIENT_ATTACHMENT : 0), depthLoadOp: "clear", depthClearValue: 0.9,
        depthStoreOp: "discard", stencilLoadOp: "clear", stencilClearValue: 1, stencilStoreOp: "discard" },
      occlusionQuerySet: queries,
      maxDrawCount: 80,
    });
    if (obstacle === "query") pass.beginOcclusionQuery(0);
    const changes = [
      () => pass.setScissorRect(draw(width / 2), draw(height / 2), draw(width / 2), draw(height / 2)),
      () => pass.setViewport(0, 0, 1 + draw(width), height, 0, 1),
      () => pass.setBlendConstant([draw(9) / 9, 0.5, 0, 1]),
      () => pass.setStencilReference(3 + draw(6)),
    ];
    const draws = [
      () => pass.executeBundles(bundles),
      () => pass.draw(9, 2, draw(999), 1),
      () => pass.drawIndexed(6, undefined, 1, draw(999)),
      () => pass.drawIndirect(counts, 0),
      () => pass.draw(30, null),
      () => pass.drawIndexed(3, 100, 2, 4, draw(999)),
      () => pass.draw(3, 100, 0, draw(999)),
    ];
    pass.setStencilReference(5);
    // Few small draws are cut into tiles, and the others into runs.
    for (let [left, kinds] = draw(2) ? [1 + draw(4), 3] : [1 + draw(39), 7]; left > 0; left--) {
      pass.setPipeline(pipeline);
      pass.setIndexBuffer(indices, "uint32");
      changes[draw(8)]?.();
      draws[draw(kinds)]();
    }
    if (obstacle === "query") pass.endOcclusionQuery();
    pass.end();
    encoder.resolveQuerySet(queries, 0, 1, out, 512 * 128);
    encoder.copyTextureToBuffer({ texture, mipLevel: level }, { buffer: out, bytesPerRow: 512 }, [width, height]);
  })]);
  return out;
}

function dispatchIndirect(device, grid) {
  const pipeline = compile(device, `@group(0) @binding(0) var<storage, read_write> words: array<u32>; // ${grid}
    @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
      let index = id.x + 2 * grid.x * (id.y + grid.y * id.z);
      words[index] += index + grid.y;
    }`);
  // No shader or copy could read it.
  const [words, counts] = [storage(device, 1 << 20), filled(device, GPUBufferUsage.INDIRECT, [0, ...grid])];
  device.queue.submit([commands(device, (encoder) => {
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bind(device, pipeline.getBindGroupLayout(0), words));
    pass.dispatchWorkgroupsIndirect(counts, 4);
    pass.dispatchWorkgroups(3);
    pass.end();
  })]);
  return words;
}

/** A few mebibytes go through every kind of copy, and a part is cleared. */
function copy(device, draw) {
  const first = filled(device, GPUBufferUsage.COPY_SRC, Array.from({ length: 1 << 20 }, (_, index) => Math.imul(index, 0x9e3779b9)));
  const [second, third] = [storage(device, 4 << 20), storage(device, 4 << 20)];
  const [format, block] = device.features.has("texture-compression-bc") && draw(2) ? ["bc1-rgba-unorm", 4] : ["rg32uint", 1];
  const [a, b] = [0, 1].map((z) => ({
    texture: device.createTexture({ size: [256 * block, 400 * block, 5], format, usage: GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST }),
    origin: { x: 3 * block, y: 7 * block, z },
  }));
  const size = { width: (100 + draw(150)) * block, height: (200 + draw(190)) * block, depthOrArrayLayers: 2 + draw(3) };
  device.queue.submit([commands(device, (encoder) => {
    encoder.copyBufferToBuffer(first, second);
    encoder.copyBufferToBuffer(first, 4 * draw(999), second, 8, 3_000_004);
    encoder.clearBuffer(second, 4 * draw(999), 900_004);
    encoder.copyBufferToTexture({ buffer: second, offset: 16, bytesPerRow: 2048, rowsPerImage: 395 }, a, size);
    encoder.copyTextureToTexture(a, b, size);
    encoder.copyTextureToBuffer(b, { buffer: third, offset: 24, bytesPerRow: 2304, rowsPerImage: 391 }, size);
  })]);
  return third;
}

/** Runs a program on a plain device and on a bounded one, and gives the report of that. */
async function compare(program, seed) {
  const [outcomes, reports] = [[], []];
  for (const stopWithin of [undefined, 2]) {
    const device = await newDevice(["texture-compression-bc"]);
    const gpu = stopWithin && (await attach(device, { stopWithin }));
    device.pushErrorScope("validation");
    outcomes.push(await digest(await read(device, program(device, seeded(seed)))));
    equal((await device.popErrorScope())?.message, undefined, `seed ${seed}`);
    await device.queue.onSubmittedWorkDone();
    reports.push(gpu?.report());
    gpu?.detach();
    device.destroy();
  }
  equal(outcomes[1], outcomes[0], `seed ${seed}`);
  return reports[1];
}

/** Each seed has a render pass, and some a random indirect dispatch or copies. */
export async function compareCuts(seeds) {
  for (const seed of seeds) {
    const indirect = (device, draw) => dispatchIndirect(device, [1 + draw(200), 1 + draw(200), 1 + draw(3)]);
    for (const program of [render, ...(seed % 4 ? [] : [indirect, copy])]) {
      const { slices, warnings } = await compare(program, seed);
      check(slices > 0 && warnings.length === 0, `seed ${seed}, ${program.name}: ${slices} slices, ${warnings}`);
    }
  }
}

function paint(device, pipeline, texture, vertices = 30) {
  return commands(device, (encoder) => {
    const pass = encoder.beginRenderPass({ colorAttachments: [{ view: texture.createView(), loadOp: "clear", storeOp: "store" }] });
    pass.setPipeline(pipeline);
    pass.draw(vertices);
    pass.end();
  });
}

const target = (device, side) => device.createTexture({ size: [side, side], format: COLOR, usage: GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC });

async function pixels(device, texture, queue = device.queue) {
  const buffer = storage(device, 256 * texture.height);
  queue.submit([commands(device, (encoder) => encoder.copyTextureToBuffer({ texture }, { buffer, bytesPerRow: 256 }, [texture.width, texture.height]))]);
  return digest(await read(device, buffer));
}

export const cases = {
  async "an indirect dispatch runs each workgroup once, and none of a grid that is too large"() {
    for (const grid of [[1, 1, 1], [0, 5, 5], [7, 0, 1], [97, 1, 1], [65_535, 2, 1], [3, 331, 101], [65_536, 1, 1]]) {
      check((await compare((device) => dispatchIndirect(device, grid), 0)).slices > 0, `${grid} was not cut`);
    }
  },

  async "a pass that can't be cut runs whole, and the report says why"() {
    for (const obstacle of GPUTextureUsage.TRANSIENT_ATTACHMENT ? ["query", "transient"] : ["query"]) {
      const { slices, warnings } = await compare((device, draw) => render(device, draw, obstacle), 1);
      check(slices === 0 && warnings.length === 1 && warnings[0].includes("triangles") && warnings[0].includes(obstacle), `${slices}, ${warnings}`);
    }
  },

  "a short pass is never cut, once it is known or if it has no loop": attached(async ({ device, queue, gpu }) => {
    gpu.configure({ stopWithin: 60_000 });
    for (const [turns, unknownRuns] of [[0, 0], [3, 4]]) {
      const [pipeline, texture] = [painter(device, turns), target(device, 64)];
      for (let run = 0; run < 12; run++) {
        queue.submit([paint(device, pipeline, texture)]);
        await queue.onSubmittedWorkDone();
        check(gpu.report({ reset: true }).slices === 0 || run < unknownRuns, `run ${run} of ${turns} turns was cut`);
      }
    }
  }),

  "an invalid pass runs in no part": attached(async ({ device, queue }) => {
    const [pipeline, texture] = [painter(device, 3), target(device, 64)];
    const blank = await pixels(device, texture);
    device.pushErrorScope("validation");
    queue.submit([paint(device, pipeline, texture), commands(device, (encoder) => encoder.popDebugGroup())]);
    check(await device.popErrorScope(), "there was no error");
    equal(await pixels(device, texture), blank);
  }),

  "a job's abort keeps its render pass, which still runs in slices": attached(async ({ device, queue, gpu, a, b, increment }) => {
    const [pipeline, texture, other] = [painter(device, 300), target(device, 64), target(device, 64)];
    const controller = new AbortController();
    const job = gpu.createJob({ signal: controller.signal });
    await gpu.pause();
    const submitted = job.submit([increment(a, b), paint(device, pipeline, texture)]);
    controller.abort();
    gpu.resume();
    await failure(() => submitted);
    const kept = await pixels(device, texture);
    check(gpu.report().slices > 0, "it ran whole");
    queue.submit([paint(device, pipeline, other)]);
    equal(kept, await pixels(device, other));
    equal((await failure(() => read(device, b))).name, "DroppedWorkError");
  }),

  async "a long pass on a canvas goes within its frame, as several submits"() {
    const { onSubmittedWorkDone } = GPUQueue.prototype;
    // Every frame seems to take a third of a second.
    GPUQueue.prototype.onSubmittedWorkDone = function () {
      return onSubmittedWorkDone.call(this).then(() => new Promise((resolve) => setTimeout(resolve, 330)));
    };
    const [submits, device] = [spy(GPUQueue.prototype, "submit"), await newDevice()];
    await attach(device, { stopWithin: 16 });
    const [canvas, pipeline] = [new OffscreenCanvas(64, 64), painter(device, 3)];
    const context = canvas.getContext("webgpu");
    context.configure({ device, format: COLOR });
    const [kernel, words] = [incrementer(device, 1), [storage(device, 4 * 2051), storage(device, 4 * 2051)]];
    const group = bind(device, kernel.pipeline.getBindGroupLayout(0), ...words);
    const frame = async (vertices) => {
      const before = submits.length;
      device.queue.submit([commands(device, (encoder) => dispatch(encoder, kernel.pipeline, [group], [2051])), paint(device, pipeline, context.getCurrentTexture(), vertices)]);
      const [count, flat] = [submits.length - before, new OffscreenCanvas(64, 64).getContext("2d")];
      flat.drawImage(canvas.transferToImageBitmap(), 0, 0);
      await device.queue.onSubmittedWorkDone();
      await device.queue.onSubmittedWorkDone();
      return [count, await digest(flat.getImageData(0, 0, 64, 64).data)];
    };
    const [whole, first] = await frame(30);
    // The dispatch is cut too once its rewritten shader has compiled.
    let [parts, second] = await frame(30);
    for (let left = 30; left > 0 && parts < 9; left--) [parts, second] = await frame(30);
    const [changed] = await frame(27);
    equal(await read(device, words[1]), new Uint32Array(2051).fill(1));
    check(whole === 1 && parts >= 9 && changed === 1, `${whole}, ${parts} and ${changed} submits`);
    equal(second, first);
  },
};
