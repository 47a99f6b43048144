// Runs libtensorflow's operations by name, with types such as int64 that a tfjs tensor cannot have.
import type * as tf from '@tensorflow/tfjs';
import type { Attribute, Binding, Handle } from './binding.js';

export interface NodeBackend extends tf.KernelBackend {
  readonly binding: Binding;
  /** `id` is a `Handle`'s, or -1 for a tensor that libtensorflow does not have yet. */
  readonly tensorMap: tf.DataStorage<{ id: number }>;
  getInputTensorIds(tensors: readonly tf.TensorInfo[]): number[];
  createOutputTensor(handle: Handle): tf.Tensor;
}

type Value = Pick<Handle, 'id'>;

export interface Operations {
  readonly run: (name: string, ...inputs: Value[]) => Handle;
  readonly cast: (value: Value, type: 'int64' | 'float32') => Handle;
  readonly whole: (value: number, type?: 'int32' | 'int64') => Value;
  readonly real: (value: number) => Value;
  /** Frees a value before the end. */
  readonly release: (value: Value) => void;
}

/** The value that `build` computes from the inputs. Every other value that it makes is freed. */
export function compose(
  backend: NodeBackend,
  inputs: readonly tf.TensorInfo[],
  build: (operations: Operations, ...inputs: Value[]) => Handle,
): Handle {
  const { binding } = backend;
  const types = { int32: binding.TF_INT32, int64: binding.TF_INT64, float32: binding.TF_FLOAT };
  const live = new Set<number>();
  function kept<Made extends Value>(value: Made): Made {
    live.add(value.id);
    return value;
  }
  const scalar = (type: keyof typeof types, values: ArrayBufferView): Value =>
    kept({ id: binding.createTensor([], types[type], values) });
  function execute(name: string, attributes: Attribute[], values: readonly Value[]): Handle {
    const ids = values.map(({ id }) => id);
    return kept(binding.executeOp(name, attributes, ids, 1)[0]);
  }
  const operations: Operations = {
    run: (name, ...values) => execute(name, [], values),
    cast: (value, type) =>
      execute('Cast', [{ name: 'DstT', type: binding.TF_ATTR_TYPE, value: types[type] }], [value]),
    whole: (value, type = 'int64') =>
      scalar(
        type,
        type === 'int32' ? Int32Array.of(value) : new Int32Array(BigInt64Array.of(BigInt(value)).buffer),
      ),
    real: (value) => scalar('float32', Float32Array.of(value)),
    release({ id }) {
      if (live.delete(id)) binding.deleteTensor(id);
    },
  };
  try {
    const result = build(operations, ...backend.getInputTensorIds(inputs).map((id) => ({ id })));
    live.delete(result.id);
    return result;
  } finally {
    for (const id of live) binding.deleteTensor(id);
  }
}
