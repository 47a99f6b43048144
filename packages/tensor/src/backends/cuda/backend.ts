// The `cuda` device's tfjs backend. A tensor stays on the host until a kernel first needs it, and then on the card.
import * as tf from '@tensorflow/tfjs';
import { currentPrecision } from '../../precision.js';
import type { Machine, Primitives } from '../../primitives/primitives.js';
import type { Recording } from '../../replay/recording.js';
import { DeviceError } from '../gpu.js';
import { type Kernels, kernelsFor } from '../kernel.js';
import type { Card } from './card.js';
import { type Argument, Launcher } from './launcher.js';
import { type Block, MemoryPool } from './memory-pool.js';
import { cardPrimitives } from './primitives.js';
import { CardTrack, type Rerun } from './track.js';
import { Transfers } from './transfers.js';

type DataId = tf.TensorInfo['dataId'];
type Values = tf.backend_util.BackendValues;

interface Data {
  readonly dtype: tf.DataType;
  readonly length: number;
  /** At least one of these. Floats, which may be updated in place, are never in both. */
  values?: Values;
  block?: Block;
  refCount: number;
}

/** Kernels index with ints, which need a little room past a tensor's end. */
const MOST_VALUES = 2 ** 31 - 2 ** 20;
/** More than any launch needs: see `Meeting` in cuda/reduce.cuh. */
const COUNTERS = 4096;

export const kernel = kernelsFor<CudaBackend>();

export class CudaBackend extends tf.KernelBackend implements Machine {
  readonly queuesWork = true;
  readonly primitives: Primitives = cardPrimitives(this);
  readonly launcher: Launcher;
  readonly transfers: Transfers;
  /** The address of zeros with which the blocks of a launch count their arrival. */
  readonly counters: number;
  readonly startTrack: ((recording: Recording) => CardTrack) | undefined;
  track: CardTrack | undefined;
  rerun: Rerun | undefined;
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
    // Exact blocks are never used again.
    if (!isExact) this.startTrack = (recording) => (this.track = new CardTrack(this, this.pool, recording));
    this.paceEvents = [card.newEvent(), card.newEvent()];
    this.counters = this.pool.take(4 * COUNTERS).address;
    card.cu.cuMemsetD32Async(this.counters, 0, COUNTERS, card.stream);
  }

  get hasFastBf16(): boolean {
    return this.card.hasBf16;
  }

  /** Whether a kernel that is called now multiplies in bf16. A card that cannot stays in float32. */
  get usesBf16(): boolean {
    return this.card.hasBf16 && currentPrecision() === 'bf16';
  }

  /** `name` is a module of cuda/ and a kernel in it, as in "norms.rmsNorm". */
  launch(name: string, blocks: number, ...args: Argument[]): void {
    this.launcher.launch(name, blocks, args);
  }

  /** For a kernel's launches that owe nothing to its varying attributes, so that a replay need not plan them again. */
  unvarying(work: () => void): void {
    if (this.track) this.track.callOf(work);
    else if (!this.rerun) work();
  }

  /** Of a tensor's value number `offset` on the card, where a bool takes a word too. */
  address({ dataId }: tf.TensorInfo, offset = 0): number {
    if (this.rerun) return this.rerun.addressOf(dataId) + 4 * offset;
    const data = this.data.get(dataId);
    if (!data.block) {
      const [Words, { values }] = [data.dtype === 'float32' ? Float32Array : Int32Array, data];
      const words = (): Float32Array | Int32Array =>
        values instanceof Words ? values : new Words(values as Uint8Array);
      data.block = this.track?.upload(dataId, 4 * data.length, words) ?? this.uploaded(words());
      if (data.dtype === 'float32') data.values = undefined;
    }
    this.track?.noteUsed(dataId, data.block);
    return data.block.address + 4 * offset;
  }

  /** The address of an array that is uploaded once, for as long as it lives. It must not change. */
  constant(array: Float32Array | Int32Array): number {
    this.track?.constants.add(array);
    let block = this.constants.get(array);
    if (!block) {
      this.constants.set(array, (block = this.uploaded(array)));
      this.collector.register(array, block);
    }
    return block.address;
  }

  allocate(shape: number[], dtype: tf.DataType = 'float32'): tf.TensorInfo {
    if (this.rerun) return this.rerun.nextScratch();
    const block = this.take(tf.util.sizeFromShape(shape));
    const tensor = this.tensorIn(block, shape, dtype);
    this.track?.noteAllocated(tensor, block);
    return tensor;
  }

  /** The tensor releases the block. */
  tensorIn(block: Block, shape: number[], dtype: tf.DataType): tf.TensorInfo {
    const [dataId, length] = [{}, tf.util.sizeFromShape(shape)];
    this.data.set(dataId, { dtype, length, values: undefined, block, refCount: 1 });
    return { dataId, shape, dtype };
  }

  peek({ dataId }: tf.TensorInfo): Float32Array | undefined {
    const { values } = this.data.get(dataId);
    if (!(values instanceof Float32Array)) return undefined;
    this.track?.recording.noteRead(dataId);
    return values;
  }

  peekIntegers({ dataId }: tf.TensorInfo): Int32Array | undefined {
    const { values } = this.data.get(dataId);
    if (!(values instanceof Int32Array)) return undefined;
    this.track?.recording.noteRead(dataId);
    return values;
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
    this.track?.recording.noteWritten(dataId, values);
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
    if (this.rerun || !this.data.has(dataId)) return true;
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
      `A tensor of ${length} values is more than the 2.1 billion that the cuda kernels take. Raise train.pieces or lower train.batch_size.`,
    );
  }

  private uploaded(array: Float32Array | Int32Array): Block {
    const block = this.take(array.length);
    this.transfers.upload(block.address, array);
    return block;
  }

  /** Always a copy. */
  private valuesOf(dataId: DataId): Values {
    this.track?.recording.noteRead(dataId);
    const { values, block, length, dtype } = this.data.get(dataId);
    if (values || !block) return (values as Values).slice();
    const words = dtype === 'float32' ? new Float32Array(length) : new Int32Array(length);
    this.transfers.download(block.address, words);
    return dtype === 'bool' ? new Uint8Array(words) : words;
  }
}
