// The `cpu` device's tfjs backend: MathBackendCPU's typed arrays, with pooled outputs and the C++ addon at hand.
// Where there is no compiler there is no addon, and the portable forms run.
import * as tf from '@tensorflow/tfjs';
import { MathBackendCPU } from '@tensorflow/tfjs-backend-cpu';
import type { Addon } from '../../native/addon.js';
import type { Backend } from '../backend.js';
import { type Kernels, kernelsFor } from '../kernel.js';
import { BufferPool } from './buffer-pool.js';

type DataId = tf.TensorInfo['dataId'];
type Values = tf.backend_util.BackendValues;

/** A tensor stands for its values, a list for its tensors, and `undefined` for a null pointer. */
export type Argument =
  number | boolean | Float32Array | Int32Array | tf.TensorInfo | readonly tf.TensorInfo[] | undefined;

/** Stops MathBackendCPU's advertisement for tfjs-node. */
export function silenceBanner(backend: tf.KernelBackend): void {
  Object.assign(backend, { firstUse: false });
}

export const kernel = kernelsFor<CpuBackend>();

export class CpuBackend extends MathBackendCPU implements Backend {
  readonly queuesWork = false;
  private readonly pool: BufferPool;

  constructor(
    readonly addon: Addon | undefined,
    readonly kernels: Kernels,
    isStrict = false,
  ) {
    super();
    this.pool = new BufferPool(addon, isStrict);
    silenceBanner(this);
  }

  /** A tensor's own memory, not a copy. */
  peek({ dataId, dtype }: tf.TensorInfo): Float32Array {
    if (dtype !== 'float32') throw new TypeError(`Expected a float32 tensor, not ${dtype}.`);
    const values = this.data.get(dataId).values;
    // The stock Cast relabels integers without converting them.
    return values instanceof Float32Array ? values : Float32Array.from(values as Int32Array);
  }

  allocate(shape: number[]): tf.TensorInfo {
    return this.makeTensorInfo(shape, 'float32', this.pool.take(tf.util.sizeFromShape(shape)));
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
    if (ArrayBuffer.isView(values)) this.pool.retain(values.buffer);
    return super.write(values, shape, dtype);
  }

  override disposeData(dataId: DataId, force = false): boolean {
    const values = this.data.has(dataId) ? this.data.get(dataId).values : undefined;
    const disposed = super.disposeData(dataId, force);
    if (disposed && ArrayBuffer.isView(values)) this.pool.release(values.buffer);
    return disposed;
  }

  /** A copy, since buffers are reused and weights are updated in place. */
  override readSync(dataId: DataId): Values {
    return super.readSync(dataId).slice();
  }
}
