// The `cpu` device's tfjs backend: MathBackendCPU's typed arrays, with pooled outputs and the C++ addon at hand.
// Where there is no compiler there is no addon, and the portable forms run.
import * as tf from '@tensorflow/tfjs';
import { MathBackendCPU } from '@tensorflow/tfjs-backend-cpu';
import type { Addon } from '../../native/addon.js';
import type { Primitives } from '../../primitives/primitives.js';
import type { Recording } from '../../replay/recording.js';
import type { Backend } from '../backend.js';
import { type Kernels, kernelsFor } from '../kernel.js';
import { BufferPool } from './buffer-pool.js';
import { nativePrimitives } from './primitives.js';
import { CpuTrack, recordedPrimitives } from './track.js';

type DataId = tf.TensorInfo['dataId'];
type Values = tf.backend_util.BackendValues;

/** A tensor stands for its values, a list for its tensors, and `undefined` for a null pointer. */
export type Argument =
  number | boolean | Float32Array | Int32Array | tf.TensorInfo | readonly tf.TensorInfo[] | undefined;

const ARRAYS: Partial<
  Record<tf.DataType, Float32ArrayConstructor | Int32ArrayConstructor | Uint8ArrayConstructor>
> = {
  int32: Int32Array,
  bool: Uint8Array,
};

/** Stops MathBackendCPU's advertisement for tfjs-node. */
export function silenceBanner(backend: tf.KernelBackend): void {
  Object.assign(backend, { firstUse: false });
}

export const kernel = kernelsFor<CpuBackend>();

export class CpuBackend extends MathBackendCPU implements Backend {
  readonly queuesWork = false;
  readonly hasFastBf16: boolean;
  readonly primitives: Primitives | undefined;
  /** @internal */
  readonly startTrack: ((recording: Recording) => CpuTrack) | undefined;
  /** @internal */
  track: CpuTrack | undefined;
  private readonly pool: BufferPool;

  constructor(
    readonly addon: Addon | undefined,
    readonly kernels: Kernels,
    isStrict = false,
  ) {
    super();
    this.hasFastBf16 = Boolean(addon?.hasFastBf16());
    this.pool = new BufferPool(addon, isStrict);
    this.primitives = addon && recordedPrimitives(nativePrimitives(addon, (tensor) => this.valuesOf(tensor)));
    this.startTrack = addon && ((recording) => (this.track = new CpuTrack(this, recording)));
  }

  /** A tensor's own memory, not a copy. */
  peek(tensor: tf.TensorInfo): Float32Array {
    if (tensor.dtype !== 'float32') throw new TypeError(`Expected a float32 tensor, not ${tensor.dtype}.`);
    return this.valuesOf(tensor) as Float32Array;
  }

  peekIntegers(tensor: tf.TensorInfo): Int32Array {
    return this.valuesOf(tensor) as Int32Array;
  }

  isAliased({ dataId }: tf.TensorInfo): boolean {
    return !this.pool.hasOneUser((this.data.get(dataId).values as Float32Array).buffer);
  }

  allocate(shape: number[], dtype: tf.DataType = 'float32'): tf.TensorInfo {
    const [dataId, length] = [{}, tf.util.sizeFromShape(shape)];
    const allocate = (): void => this.store(dataId, this.take(length, dtype), shape, dtype);
    allocate();
    this.track?.recording.noteMade(dataId);
    this.track?.note(allocate);
    return { dataId, shape, dtype };
  }

  hostArray(length: number): Float32Array {
    return this.pool.fresh(length);
  }

  /** Calls one of the functions that native/bind_*.cc export. They check each argument's type and length. */
  call(name: string, ...args: Argument[]): number {
    const values = [];
    for (const arg of args) {
      if (typeof arg !== 'object' || ArrayBuffer.isView(arg)) values.push(arg ?? null);
      else if ('dataId' in arg) values.push(this.peek(arg));
      else for (const tensor of arg) values.push(this.peek(tensor));
    }
    return (this.addon as Addon)[name](...values);
  }

  setScalar(scalar: tf.TensorInfo, value: number): void {
    this.peek(scalar)[0] = value;
  }

  override write(values: Values, shape: number[], dtype: tf.DataType): DataId {
    const dataId = {};
    this.store(dataId, values, shape, dtype);
    this.track?.recording.noteWritten(dataId, values);
    this.track?.note(() => this.store(dataId, values, shape, dtype));
    return dataId;
  }

  override disposeData(dataId: DataId, force = false): boolean {
    const values = this.data.has(dataId) ? this.data.get(dataId).values : undefined;
    const disposed = super.disposeData(dataId, force);
    if (disposed && ArrayBuffer.isView(values)) this.pool.release(values.buffer);
    if (disposed && values) this.track?.note(() => this.disposeData(dataId, true));
    return disposed;
  }

  /** A copy, since buffers are reused and weights are updated in place. */
  override readSync(dataId: DataId): Values {
    this.track?.recording.noteRead(dataId);
    return super.readSync(dataId).slice();
  }

  private store(dataId: DataId, values: Values, shape: number[], dtype: tf.DataType): void {
    if (ArrayBuffer.isView(values)) this.pool.retain(values.buffer);
    this.move(dataId, values, shape, dtype, 1);
  }

  private take(length: number, dtype: tf.DataType): Values {
    const floats = this.pool.take(dtype === 'bool' ? Math.ceil(length / 4) : length);
    const Type = ARRAYS[dtype];
    return Type ? new Type(floats.buffer as ArrayBuffer, floats.byteOffset, length) : floats;
  }

  private valuesOf({ dataId, dtype }: tf.TensorInfo): Float32Array | Int32Array | Uint8Array {
    this.track?.noteUsed(dataId);
    const { values } = this.data.get(dataId);
    const Type = ARRAYS[dtype] ?? Float32Array;
    // Some of tfjs's own kernels relabel values without converting them.
    return values instanceof Type ? values : new Type(Array.from(values as Int32Array));
  }
}
