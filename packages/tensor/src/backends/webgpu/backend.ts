// The `webgpu` device's tfjs backend: the stock one, with our own shaders in the same command stream.
import * as tf from '@tensorflow/tfjs';
import stock from '@tensorflow/tfjs-backend-webgpu';
import type { Backend } from '../backend.js';
import { DeviceError } from '../gpu.js';
import { type Kernels, kernelsFor } from '../kernel.js';
import { Health, outOfMemory } from './health.js';
import {
  bindingsOf,
  Constant,
  type HostArray,
  type Readable,
  type Shader,
  sourceOf,
  THREADS,
} from './shader.js';

type DataId = tf.TensorInfo['dataId'];

const NAME = 'webgpu';
/** Fewer submissions cost less, but a buffer that is given up is only used again after one. */
const DISPATCHES_PER_SUBMISSION = 32;
const SPARE_BYTES = 2 ** 28;
/** The stock product's tiled form. Left to choose, it adds up a long product with atomics, in no fixed order. */
const TILED_PRODUCT = 3;

/** What the stock backend keeps private. Its version is pinned. */
interface Internals {
  commandEncoder: GPUCommandEncoder | null;
  computePassEncoder: GPUComputePassEncoder | null;
  commandQueueOwnedIds: WeakSet<DataId>;
  dispatchCountInPass: number;
  uniformPendingDisposal: GPUBuffer[];
}

/** Eight sizes to an octave, so that batches of many sizes share a few pooled buffers. */
function sizeClassOf(bytes: number): number {
  const step = Math.max(256, 2 ** (Math.floor(Math.log2(bytes)) - 3));
  return Math.max(1, Math.ceil(bytes / step)) * step;
}

export const kernel = kernelsFor<GpuBackend>();

export class GpuBackend extends stock.WebGPUBackend implements Backend {
  readonly queuesWork = true;
  readonly largestBuffer: number;
  private readonly health: Health;
  private readonly pipelines = new Map<
    string,
    { pipeline: GPUComputePipeline; layout: GPUBindGroupLayout }
  >();
  private readonly constants = new WeakMap<HostArray, GPUBuffer>();
  private mostBytesUsed = 0;
  private underWay: Promise<unknown> | undefined;

  constructor(
    device: GPUDevice,
    readonly kernels: Kernels,
  ) {
    super(device, (device as { adapterInfo?: GPUAdapterInfo }).adapterInfo);
    this.health = new Health(device);
    this.largestBuffer = Math.min(device.limits.maxBufferSize, device.limits.maxStorageBufferBindingSize);
    const acquire = this.bufferManager.acquireBuffer.bind(this.bufferManager);
    this.bufferManager.acquireBuffer = (bytes, ...rest) => {
      const size = Math.min(sizeClassOf(this.allowed(bytes)), 4 * Math.floor(this.largestBuffer / 4));
      this.mostBytesUsed = Math.max(this.mostBytesUsed, this.bufferManager.numBytesUsed + size);
      try {
        return acquire(size, ...rest);
      } catch {
        throw outOfMemory();
      }
    };
  }

  allocate(shape: number[]): tf.TensorInfo {
    return this.makeTensorInfo(shape, 'float32');
  }

  /** Runs the body once for each `index` below `count`. */
  forEach(count: number, shader: Shader): void {
    const body = `if (index >= p.count) { return; }\n${shader.body}`;
    this.forGroups(Math.ceil(count / THREADS), { ...shader, ints: { ...shader.ints, count }, body });
  }

  forGroups(groups: number, shader: Shader, threads = THREADS): void {
    if (groups === 0) return;
    const ints = { ...shader.ints, groups };
    const { pipeline, layout } = this.pipelineFor(sourceOf(shader, ints, threads));
    const numbers = Int32Array.from([
      ...Object.values(ints),
      ...new Int32Array(Float32Array.from(Object.values(shader.floats ?? {})).buffer),
    ]);
    const buffers = [
      this.transient(numbers, GPUBufferUsage.UNIFORM),
      ...bindingsOf(shader).map(({ given }) => this.bufferOf(given)),
    ];
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));

    const { internals } = this;
    this.ensureCommandEncoderReady();
    const pass = (internals.computePassEncoder ??= (
      internals.commandEncoder as GPUCommandEncoder
    ).beginComputePass());
    const across = Math.min(groups, this.device.limits.maxComputeWorkgroupsPerDimension);
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, this.device.createBindGroup({ layout, entries }));
    pass.dispatchWorkgroups(across, Math.ceil(groups / across));
    if (++internals.dispatchCountInPass >= DISPATCHES_PER_SUBMISSION) this.submit();
  }

  /** Starts what is recorded. A driver ends a submission that takes seconds, so heavy work calls this often. */
  submit(): void {
    if (!this.internals.commandEncoder) return;
    this.endComputePassEncoder();
    this.submitQueue();
  }

  async keepPace(): Promise<void> {
    this.submit();
    this.trimPool();
    const earlier = this.underWay;
    this.underWay = Promise.all([this.health.check(), this.queue.onSubmittedWorkDone()]).catch(() => {});
    await earlier;
    this.health.require();
  }

  /** Keeps no copy, since weights are updated in place. Values from after a failure are never given out. */
  override async read(dataId: DataId): Promise<tf.backend_util.BackendValues> {
    const { values, resource, shape, dtype } = this.tensorMap.get(dataId);
    if (values || dtype === 'complex64') return (await super.read(dataId)).slice();
    const copied = this.getBufferData(resource as GPUBuffer).catch((error: unknown) =>
      this.health.fail(error),
    );
    const [bytes] = await Promise.all([copied, this.health.check()]);
    this.health.require();
    const length = tf.util.sizeFromShape(shape);
    if (dtype === 'float32') return new Float32Array(bytes as ArrayBuffer, 0, length);
    const whole = new Int32Array(bytes as ArrayBuffer, 0, length);
    return dtype === 'bool' ? Uint8Array.from(whole) : whole;
  }

  override readSync(dataId: DataId): tf.backend_util.BackendValues {
    const { values } = this.tensorMap.get(dataId);
    if (values) return values;
    throw new DeviceError(
      'WebGPU cannot be read at once. Use "await tensor.data()" in place of dataSync, or another device.',
    );
  }

  private get internals(): Internals {
    return this as unknown as Internals;
  }

  /** Batches of changing size leave buffers in every size class. Call it when nothing is recorded. */
  private trimPool(): void {
    const pool = this.bufferManager;
    if (pool.numBytesAllocated <= 2 * this.mostBytesUsed + SPARE_BYTES) return;
    for (const buffers of (
      pool as unknown as { freeBuffers: Map<string, GPUBuffer[]> }
    ).freeBuffers.values()) {
      for (const buffer of buffers.splice(0)) {
        pool.numBytesAllocated -= buffer.size;
        buffer.destroy();
      }
    }
  }

  private allowed(bytes: number): number {
    if (bytes <= this.largestBuffer) return bytes;
    const [wanted, most] = [bytes, this.largestBuffer].map((size) => Math.ceil(size / 2 ** 20));
    throw outOfMemory(`A tensor of ${wanted} MB is larger than the ${most} MB that this GPU allows for one`);
  }

  private pipelineFor(code: string): { pipeline: GPUComputePipeline; layout: GPUBindGroupLayout } {
    let known = this.pipelines.get(code);
    if (!known) {
      const module = this.device.createShaderModule({ code });
      const pipeline = this.device.createComputePipeline({
        layout: 'auto',
        compute: { module, entryPoint: 'main' },
      });
      this.pipelines.set(code, (known = { pipeline, layout: pipeline.getBindGroupLayout(0) }));
    }
    return known;
  }

  /** Written ahead of the commands that are being recorded, so it is not pooled with tensors' buffers. */
  private transient(array: HostArray, usage: number): GPUBuffer {
    const buffer = this.bufferManager.acquireBuffer(array.byteLength, usage | GPUBufferUsage.COPY_DST);
    this.queue.writeBuffer(buffer, 0, array);
    this.internals.uniformPendingDisposal.push(buffer);
    return buffer;
  }

  private bufferOf(given: Readable): GPUBuffer {
    if (ArrayBuffer.isView(given)) return this.transient(given, GPUBufferUsage.STORAGE);
    if (!(given instanceof Constant)) {
      this.uploadToGPU(given.dataId);
      this.internals.commandQueueOwnedIds.add(given.dataId);
      return this.tensorMap.get(given.dataId).resource as GPUBuffer;
    }
    let buffer = this.constants.get(given.array);
    if (!buffer) {
      const size = Math.max(4, this.allowed(given.array.byteLength));
      buffer = this.device.createBuffer({ size, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST });
      this.queue.writeBuffer(buffer, 0, given.array);
      this.constants.set(given.array, buffer);
    }
    return buffer;
  }
}

/** The first adapter that a process uses stays its `webgpu` backend. */
export async function useAdapter(adapter: GPUAdapter, kernels: Kernels): Promise<void> {
  if (!tf.findBackendFactory(NAME)) {
    // The defaults are what the weakest GPU has: 128 MB for a tensor.
    const wanted = [
      'maxBufferSize',
      'maxStorageBufferBindingSize',
      'maxComputeWorkgroupStorageSize',
      'maxComputeWorkgroupsPerDimension',
      'maxComputeWorkgroupSizeX',
      'maxComputeInvocationsPerWorkgroup',
    ] as const;
    const requiredLimits = Object.fromEntries(wanted.map((name) => [name, adapter.limits[name]]));
    const device = await adapter.requestDevice({ requiredLimits }).catch((error: unknown) => {
      throw new DeviceError(
        `The GPU did not start (${String(error)}). Update its driver, or use --device cpu.`,
      );
    });
    // The stock backend only looks that this is there.
    ((globalThis as { navigator?: { gpu?: unknown } }).navigator ??= {}).gpu ??= {};
    tf.env().set('WEBGPU_CPU_FORWARD', false);
    tf.env().set('WEBGPU_DEFERRED_SUBMIT_BATCH_SIZE', DISPATCHES_PER_SUBMISSION);
    tf.env().set('WEBGPU_MATMUL_PROGRAM_TYPE', TILED_PRODUCT);
    const backend = new GpuBackend(device, kernels);
    tf.registerBackend(NAME, () => backend, 0);
  }
  await tf.setBackend(NAME);
}
