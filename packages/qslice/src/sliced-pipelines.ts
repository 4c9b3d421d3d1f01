// Sliced copies of pipelines, which run a range of a dispatch's workgroups with a rewritten shader.

import { indirectKernels, mayWait, rewrite } from "./core.js";
import { invoke } from "./hooks.js";
import { groups, layoutEntries, layoutOwners, pipelineLayouts, pipelines } from "./objects.js";
import { chunks, Plan } from "./plans.js";
import { type Dispatch, nameOf } from "./steps.js";

/** `GPUBufferUsage.STORAGE | COPY_DST`, the same with `UNIFORM | INDIRECT`, and `GPUShaderStage.COMPUTE`. */
const STATE_USAGE = 0x88;
const UNIFORM_USAGE = 0x1c8;
const COMPUTE = 4;
/** The sizes in bytes that the core's `IndirectPlan` gives. The arguments of an indirect slice follow the uniform. */
const [STATE_SIZE, ARGUMENTS_AT, UNIFORM_SIZE] = [36, 48, 64];

interface SlicedPipeline {
  readonly pipeline: GPUComputePipeline;
  readonly binding: number;
  readonly isScattered: boolean;
  /** The program's own layout of each group, unless the pipeline's is automatic. */
  readonly layouts?: readonly (GPUBindGroupLayout | null | undefined)[];
}

export class SlicedPipelines {
  /** A promise while it compiles, and null if there can be none. */
  readonly #copies = new WeakMap<GPUComputePipeline, SlicedPipeline | Promise<void> | null>();
  /** Those to call when the next has compiled. */
  readonly #waiting = new Set<() => void>();
  readonly #device: GPUDevice;
  readonly #queue: GPUQueue;
  readonly #maxPerDimension: number;
  readonly #subgroupSizeVaries: boolean;
  #uniform?: GPUBuffer;
  /** `measure` and `plan`, and the buffer in which they keep the grid of each indirect dispatch. */
  #kernels?: GPUComputePipeline[];
  readonly #states = new WeakMap<Dispatch, GPUBuffer>();

  constructor(
    { real, realQueue }: { real: GPUDevice; realQueue: GPUQueue },
    { limits, adapterInfo }: GPUDevice,
    private readonly allowSlices: readonly string[],
    private readonly warn: (message: string) => void,
  ) {
    const { subgroupMinSize = 0, subgroupMaxSize = Infinity } = (adapterInfo as GPUAdapterInfo | undefined) ?? {};
    [this.#device, this.#queue, this.#maxPerDimension] = [real, realQueue, limits.maxComputeWorkgroupsPerDimension];
    this.#subgroupSizeVaries = subgroupMinSize !== subgroupMaxSize;
  }

  /** Null if this dispatch can't be sliced. Undefined while its sliced copy compiles, which the first call starts: `retry` is then called later. */
  plan({ pipeline, bindings, kind, grid }: Dispatch, retry?: () => void): Plan | null | undefined {
    if (!this.#copies.has(pipeline)) {
      const settle = (sliced: SlicedPipeline | null): void => {
        this.#copies.set(pipeline, sliced);
        for (const waiter of this.#waiting) waiter();
        this.#waiting.clear();
      };
      const refuse = (error: unknown): void => {
        this.warn(`"${kind}" can't be sliced: ${error instanceof Error ? error.message : String(error)}`);
        settle(null);
      };
      this.#copies.set(pipeline, this.#compile(pipeline).then(settle, refuse));
    }
    const sliced = this.#copies.get(pipeline);
    if (sliced instanceof Promise) return void (retry && this.#waiting.add(retry));
    if (!sliced || bindings.some((binding) => binding?.[1] && !groups.get(binding[1]))) return null;
    return Plan.dispatch(grid, sliced.isScattered, this.#maxPerDimension);
  }

  /** Whether `plan` has been asked about this pipeline. */
  has(pipeline: GPUComputePipeline): boolean {
    return this.#copies.has(pipeline);
  }

  async #compile(pipeline: GPUComputePipeline): Promise<SlicedPipeline> {
    const info = pipelines.get(pipeline);
    const early = "was created before attach. Attach first, or use install";
    if (!info) throw new Error(`its pipeline or its shader ${early}`);
    const device = this.#device;
    const { label, layout: given, compute } = info.descriptor;
    const described = given === "auto" ? undefined : pipelineLayouts.get(given);
    const layouts = described && [...described.bindGroupLayouts];
    const entries = layouts?.[0] ? layoutEntries.get(layouts[0]) : [];
    if (!entries || (given !== "auto" && !layouts)) throw new Error(`its layout ${early}`);

    const rewritten = rewrite(info.shader.code, compute.entryPoint, Uint32Array.from(entries, (entry) => entry.binding), this.#subgroupSizeVaries);
    const [binding = 0, scatters] = rewritten.split(" ", 2).map(Number);
    const code = rewritten.replace(/^\d+ \d /, "");
    const name = pipeline.label || nameOf(pipeline);
    const danger = this.allowSlices.includes(name) ? undefined : mayWait(info.shader.code, compute.entryPoint);
    if (danger) throw new Error(`${danger}. If it never does, give the option allowSlices: ${JSON.stringify([name])}`);

    device.pushErrorScope("validation");
    const module = device.createShaderModule({ label, code });
    const first = layouts && device.createBindGroupLayout({ entries: [...entries, { binding, visibility: COMPUTE, buffer: {} }] });
    const layout = first ? device.createPipelineLayout({ ...described, bindGroupLayouts: [first, ...layouts.slice(1)] }) : "auto";
    const error = await device.popErrorScope();
    if (error) throw new Error(error.message);
    return { pipeline: await device.createComputePipelineAsync({ label, layout, compute: { ...compute, module } }), binding, layouts, isScattered: scatters === 1 };
  }

  /** Encodes a slice of the dispatch's plan. All slices share one uniform, so the pass must be submitted before the next call. */
  encodeSlice(pass: GPUComputePassEncoder, dispatch: Dispatch, slice: readonly number[]): void {
    const device = this.#device;
    const uniform = (this.#uniform ??= device.createBuffer({ label: "qslice slice", size: UNIFORM_SIZE, usage: UNIFORM_USAGE }));
    if (dispatch.grid) {
      this.#queue.writeBuffer(uniform, 0, Uint32Array.from(slice), 0, ARGUMENTS_AT / 4);
      this.#bind(pass, dispatch, uniform);
      for (const grid of chunks(slice.slice(ARGUMENTS_AT / 4), 3)) invoke(pass, "dispatchWorkgroups", grid);
      return;
    }
    const [rounds = 0, ...request] = slice;
    const state = this.#states.get(dispatch) ?? device.createBuffer({ label: "qslice indirect", size: STATE_SIZE, usage: STATE_USAGE });
    this.#queue.writeBuffer(state, 0, Uint32Array.from(request));
    if (!this.#states.has(dispatch)) {
      this.#states.set(dispatch, state);
      this.#bindKernel(pass, [state]);
      invoke(pass, dispatch.call.name, dispatch.call.args);
    }
    for (let round = 0; round < rounds; round++) {
      this.#bindKernel(pass, [state, uniform]);
      pass.dispatchWorkgroups(1);
      this.#bind(pass, dispatch, uniform);
      pass.dispatchWorkgroupsIndirect(uniform, ARGUMENTS_AT);
    }
  }

  /** `measure` takes one buffer, and `plan` two. */
  #bindKernel(pass: GPUComputePassEncoder, buffers: readonly GPUBuffer[]): void {
    const device = this.#device;
    this.#kernels ??= ["measure", "plan"].map((entryPoint) => {
      return device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code: indirectKernels() }), entryPoint } });
    });
    const kernel = this.#kernels[buffers.length - 1] as GPUComputePipeline;
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
    pass.setPipeline(kernel);
    pass.setBindGroup(0, device.createBindGroup({ layout: kernel.getBindGroupLayout(0), entries }));
  }

  #bind(pass: GPUComputePassEncoder, dispatch: Dispatch, buffer: GPUBuffer): void {
    const { pipeline, binding, layouts } = this.#copies.get(dispatch.pipeline) as SlicedPipeline;
    pass.setPipeline(pipeline);
    for (let index = 0; index < Math.max(1, dispatch.bindings.length); index++) {
      const [, group, offsets] = dispatch.bindings[index] ?? [];
      const info = group ? groups.get(group) : undefined;
      // A group that the pipeline doesn't use may be left over from an earlier dispatch.
      const given = layouts?.[index];
      const isUsed = info && (layouts ? given && layoutEntries.get(given)?.length !== 0 : layoutOwners.get(info.layout) === dispatch.pipeline);
      const entries = isUsed ? [...info.entries] : [];
      if (index === 0) entries.push({ binding, resource: { buffer } });
      if (entries.length === 0) continue;
      const rebuilt = this.#device.createBindGroup({ layout: pipeline.getBindGroupLayout(index), entries });
      pass.setBindGroup(index, rebuilt, (isUsed && offsets) || []);
    }
    for (const { name, args } of dispatch.immediates) invoke(pass, name, args);
  }
}
