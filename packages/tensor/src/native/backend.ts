// The `cpu` device's tfjs backend: MathBackendCPU's typed arrays, with pooled outputs and the addon at hand.
import * as tf from '@tensorflow/tfjs';
import { MathBackendCPU } from '@tensorflow/tfjs-backend-cpu';
import type { Addon } from './addon.js';
import { BufferPool } from './buffer-pool.js';

type DataId = tf.TensorInfo['dataId'];
type Values = tf.backend_util.BackendValues;

/** Stops MathBackendCPU's advertisement for tfjs-node. */
export function silenceBanner(backend: tf.KernelBackend): void {
  Object.assign(backend, { firstUse: false });
}

export class NativeBackend extends MathBackendCPU {
  readonly pool: BufferPool;

  constructor(
    readonly addon: Addon,
    isStrict = false,
  ) {
    super();
    this.pool = new BufferPool(addon, isStrict);
    silenceBanner(this);
  }

  /** A tensor's own memory, not a copy. */
  floats({ dataId, dtype }: tf.TensorInfo): Float32Array {
    if (dtype !== 'float32') throw new TypeError(`Expected a float32 tensor, not ${dtype}.`);
    const values = this.data.get(dataId).values;
    // The stock Cast relabels integers without converting them.
    return values instanceof Float32Array ? values : Float32Array.from(values as Int32Array);
  }

  floatsOrNull(tensor: tf.TensorInfo | undefined): Float32Array | null {
    return tensor ? this.floats(tensor) : null;
  }

  /** A float32 tensor whose values the caller must write, all of them. */
  allocate(shape: number[]): tf.TensorInfo {
    return this.makeTensorInfo(shape, 'float32', this.pool.take(tf.util.sizeFromShape(shape)));
  }

  /** Allocates outputs of these shapes, and calls `fill` with the inputs' memory followed by theirs. */
  compute(
    inputs: readonly tf.TensorInfo[],
    shapes: number[][],
    fill: (arrays: Float32Array[]) => unknown,
  ): tf.TensorInfo[] {
    const outputs = shapes.map((shape) => this.allocate(shape));
    fill([...inputs, ...outputs].map((tensor) => this.floats(tensor)));
    return outputs;
  }

  scalar(value: number): tf.TensorInfo {
    return this.makeTensorInfo([], 'float32', Float32Array.of(value));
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
