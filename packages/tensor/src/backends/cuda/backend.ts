// The `cuda` device's tfjs backend. A tensor stays on the host until a kernel first needs it, and then on the card.
import * as tf from '@tensorflow/tfjs';
import type { Backend } from '../backend.js';
import { DeviceError } from '../gpu.js';
import { type Kernels, kernelsFor } from '../kernel.js';
import type { Card } from './card.js';
import { type Argument, Launcher } from './launcher.js';
import { type Block, MemoryPool } from './memory-pool.js';
import { Transfers } from './transfers.js';

type DataId = tf.TensorInfo['dataId'];
type Values = tf.backend_util.BackendValues;

interface Data {
  readonly dtype: tf.DataType;
  readonly length: number;
  /** One of these two. */
  values?: Values;
  block?: Block;
  refCount: number;
}

/** Kernels index with ints, which need a little room past a tensor's end. */
const MOST_VALUES = 2 ** 31 - 2 ** 20;
/** More than any launch needs: see `Meeting` in cuda/reduce.cuh. */
const COUNTERS = 4096;

export const kernel = kernelsFor<CudaBackend>();

export class CudaBackend extends tf.KernelBackend implements Backend {
  readonly queuesWork = true;
  readonly launcher: Launcher;
  readonly transfers: Transfers;
  /** The address of zeros with which the blocks of a launch count their arrival. */
  readonly counters: number;
  private readonly pool: MemoryPool;
  private readonly data = new tf.DataStorage<Data>(this, tf.engine());
  private readonly constants = new WeakMap<ArrayBufferView, Block>();
  private readonly collector = new FinalizationRegistry<Block>((block) => this.pool.release(block));
  private readonly paceEvents: number[];

  constructor(
    readonly card: Card,
    readonly kernels: Kernels,
    isExact: boolean,
  ) {
    super();
    this.pool = new MemoryPool(card, isExact);
    this.transfers = new Transfers(card);
    this.launcher = new Launcher(card, this.pool, this.transfers, (tensor) => this.address(tensor));
    this.paceEvents = [card.newEvent(), card.newEvent()];
    this.counters = this.pool.take(4 * COUNTERS).address;
    this.fill(this.counters, COUNTERS, 0);
  }

  /** `name` is a module of cuda/ and a kernel in it, as in "norms.rmsNorm". */
  launch(name: string, blocks: number, ...args: Argument[]): void {
    this.launcher.launch(name, blocks, args);
  }

  fill(address: number, count: number, value: number): void {
    const [bits] = new Uint32Array(Float32Array.of(value).buffer);
    if (count > 0) this.card.cu.cuMemsetD32Async(address, bits, count, this.card.stream);
  }

  /** Of a float32 tensor's value number `offset` on the card. */
  address({ dataId }: tf.TensorInfo, offset = 0): number {
    const data = this.data.get(dataId);
    if (!data.block) {
      if (data.dtype !== 'float32') throw new TypeError(`Expected a float32 tensor, not ${data.dtype}.`);
      // The stock Cast relabels integers without converting them.
      const floats =
        data.values instanceof Float32Array ? data.values : Float32Array.from(data.values as Int32Array);
      data.block = this.uploaded(floats);
      data.values = undefined;
    }
    return data.block.address + 4 * offset;
  }

  /** The address of an array that is uploaded once, for as long as it lives. It must not change. */
  constant(array: Float32Array | Int32Array): number {
    let block = this.constants.get(array);
    if (!block) {
      this.constants.set(array, (block = this.uploaded(array)));
      this.collector.register(array, block);
    }
    return block.address;
  }

  allocate(shape: number[]): tf.TensorInfo {
    const [dataId, length] = [{}, tf.util.sizeFromShape(shape)];
    this.data.set(dataId, {
      dtype: 'float32',
      length,
      values: undefined,
      block: this.take(length),
      refCount: 1,
    });
    return { dataId, shape, dtype: 'float32' };
  }

  peek({ dataId }: tf.TensorInfo): Float32Array | undefined {
    const { values } = this.data.get(dataId);
    return values instanceof Float32Array ? values : undefined;
  }

  keepPace(): Promise<void> {
    const [{ cu, stream }, [latest, earlier]] = [this.card, this.paceEvents.reverse()];
    cu.cuEventRecord(latest, stream);
    cu.cuEventSynchronize(earlier);
    return Promise.resolve();
  }

  override write(values: Values, shape: number[], dtype: tf.DataType): DataId {
    const dataId = {};
    this.move(dataId, values, shape, dtype, 1);
    return dataId;
  }

  override move(dataId: DataId, values: Values, shape: number[], dtype: tf.DataType, refCount: number): void {
    this.data.set(dataId, {
      dtype,
      length: tf.util.sizeFromShape(shape),
      values,
      block: undefined,
      refCount,
    });
  }

  override read(dataId: DataId): Promise<Values> {
    return new Promise((resolve) => resolve(this.valuesOf(dataId)));
  }

  override readSync(dataId: DataId): Values {
    return this.valuesOf(dataId);
  }

  override incRef(dataId: DataId): void {
    this.data.get(dataId).refCount++;
  }

  override refCount(dataId: DataId): number {
    return this.data.has(dataId) ? this.data.get(dataId).refCount : 0;
  }

  override disposeData(dataId: DataId, force = false): boolean {
    if (!this.data.has(dataId)) return true;
    const data = this.data.get(dataId);
    if (--data.refCount > 0 && !force) return false;
    if (data.block) this.pool.release(data.block);
    this.data.delete(dataId);
    return true;
  }

  override numDataIds(): number {
    return this.data.numDataIds();
  }

  override memory(): { unreliable: boolean; numBytesInGPUAllocated: number } {
    return { unreliable: false, numBytesInGPUAllocated: this.pool.heldBytes };
  }

  override floatPrecision(): 32 {
    return 32;
  }

  override time(work: () => void): Promise<tf.BackendTimingInfo> {
    this.card.synchronize();
    const start = performance.now();
    work();
    this.card.synchronize();
    return Promise.resolve({ kernelMs: performance.now() - start });
  }

  /** The context lasts as long as the process. */
  override dispose(): void {}

  private take(length: number): Block {
    if (length <= MOST_VALUES) return this.pool.take(4 * length);
    throw new DeviceError(
      `A tensor of ${length} values is more than the 2.1 billion that the cuda kernels take. Lower train.batch_size and raise train.accumulate.`,
    );
  }

  private uploaded(array: Float32Array | Int32Array): Block {
    const block = this.take(array.length);
    this.transfers.upload(block.address, array);
    return block;
  }

  /** Always a copy. */
  private valuesOf(dataId: DataId): Values {
    const { values, block, length } = this.data.get(dataId);
    if (!block) return (values as Values).slice();
    const floats = new Float32Array(length);
    this.transfers.download(block.address, floats);
    return floats;
  }
}
