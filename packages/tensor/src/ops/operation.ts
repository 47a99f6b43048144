// A fused operation is defined once: its inputs, attributes, output shapes, gradient and portable form. `run` takes
// the current backend's kernel for it if there is one, and otherwise the portable form.
import * as tf from '@tensorflow/tfjs';
import { type Backend, currentBackend } from '../backends/backend.js';
import type { KernelEntry } from '../backends/kernel.js';
import { recordedKernel } from '../replay/recorded-kernel.js';
import { Recording } from '../replay/recording.js';
import { flatten, mapNamed, type Named } from './named-tensors.js';
import { held, record } from './tape.js';

type Shapes<Tensors> = {
  readonly [Name in keyof Tensors]: Tensors[Name] extends tf.Tensor[] ? number[][] : number[];
};

/**
 * `Inputs`, `Saved` and `Outputs` name float32 tensors. Only `output`, which may be a list, has a gradient. Integer
 * inputs travel among the attributes.
 */
export interface Operation<Inputs, Attributes = object, Saved = object, Outputs = { output: tf.Tensor }> {
  readonly name: string;
  outputs(inputs: Inputs, attributes: Attributes): Shapes<Outputs>;
  /** What every kernel writes on the way, for the backward pass. */
  saved?(inputs: Inputs, attributes: Attributes, isRecording: boolean): Shapes<Saved>;
  /** The same in stock operations, which run on any backend and are the tests' oracle. */
  portable(inputs: Inputs, attributes: Attributes): Outputs;
  /** An input that is added to the output as it is, and so has the output's gradient. */
  readonly addend?: keyof Inputs & string;
  /** The gradient in terms of other operations. Without it, each kernel has a backward pass. */
  gradient?(outputGradient: tf.Tensor, saved: Saved, attributes: Attributes): Inputs;
}

type AnyOperation = Operation<Named, unknown, Named, Named>;
type Device = tf.KernelBackend & Backend;

export function run<Inputs, Attributes, Saved, Outputs>(
  operation: Operation<Inputs, Attributes, Saved, Outputs>,
  inputs: NoInfer<Inputs>,
  attributes: NoInfer<Attributes>,
): Outputs {
  const backend = currentBackend();
  const general = operation as unknown as AnyOperation;
  const named = inputs as Named;
  const kernel = backend.kernels?.get(operation);
  if (!kernel || kernel.accepts?.(backend, named, attributes) === false)
    return tf.tidy(() => general.portable(named, attributes) as tf.NamedTensorMap) as Outputs;
  const called = Recording.current ? recordedKernel(kernel, Recording.current) : kernel;
  return runKernel(general, called, backend as Device, named, attributes) as Outputs;
}

const allocated = (backend: Device, shape: number[]): tf.Tensor =>
  tf.engine().makeTensorFromTensorInfo(backend.allocate(shape), backend);

function runKernel(
  operation: AnyOperation,
  kernel: KernelEntry[1],
  backend: Device,
  inputs: Named,
  attributes: unknown,
): Named {
  const isRecording = tf.engine().isTapeOn();
  const made: tf.Tensor[] = [];
  const make = (shape: number[]): tf.Tensor => made[made.push(allocated(backend, shape)) - 1];
  function makeAll(shapes: Record<string, number[] | number[][]>): Named {
    const tensors: Record<string, Named[string]> = {};
    for (const name in shapes) {
      const shape = shapes[name];
      tensors[name] = Array.isArray(shape[0]) ? (shape as number[][]).map(make) : make(shape as number[]);
    }
    return tensors;
  }
  const kept: tf.Tensor[] = [];
  let returned = 0;
  try {
    const outputs = makeAll(operation.outputs(inputs, attributes));
    const outputCount = made.length;
    const saved = makeAll(operation.saved?.(inputs, attributes, isRecording) ?? {});
    const keep = (shape: number[]): tf.Tensor => kept[kept.push(make(shape)) - 1];
    kernel.forward(backend, { ...inputs, ...saved, ...outputs }, attributes, { isRecording, keep });
    if (isRecording && outputs.output)
      recordKernel({ operation, kernel, backend, inputs, attributes, output: outputs.output, saved, kept });
    returned = outputCount;
    return outputs;
  } finally {
    for (let i = returned; i < made.length; i++) made[i].dispose();
  }
}

interface Call {
  readonly operation: AnyOperation;
  readonly kernel: KernelEntry[1];
  readonly backend: Device;
  readonly inputs: Named;
  readonly attributes: unknown;
  readonly output: tf.Tensor | tf.Tensor[];
  readonly saved: Named;
  readonly kept: readonly tf.Tensor[];
}

function recordKernel({ operation, kernel, backend, inputs, attributes, output, ...call }: Call): void {
  const holding: tf.Tensor[] = [];
  const hold = (tensor: tf.Tensor): tf.Tensor => holding[holding.push(held(tensor)) - 1];
  const node = { name: operation.name, inputs: flatten(inputs), outputs: [output].flat(), holding };
  if (operation.gradient) {
    const saved = mapNamed(call.saved, hold);
    record(node, ([outputGradient]) =>
      flatten(operation.gradient?.(outputGradient, saved, attributes) ?? {}),
    );
  } else if (kernel.backward) {
    const { addend } = operation;
    const used = addend ? { ...inputs, [addend]: undefined } : inputs;
    const [tensors, kept] = [mapNamed({ ...used, ...call.saved, output }, hold), call.kept.map(hold)];
    record(node, (outputGradients, needs) => {
      const [outputGradient] = outputGradients;
      const gradients = mapNamed(used, ({ shape }) => allocated(backend, shape));
      kernel.backward?.(backend, tensors, attributes, {
        outputGradient,
        outputGradients,
        gradients,
        needs,
        kept,
      });
      return flatten(addend ? { ...gradients, [addend]: outputGradient.clone() } : gradients);
    });
  } else {
    record(node);
  }
}

export function requireShape(name: string, tensor: tf.Tensor, shape: readonly number[]): void {
  if (tensor.dtype !== 'float32' || !tf.util.arraysEqual(tensor.shape, shape as number[])) {
    throw new RangeError(
      `${name} must be float32 [${shape.join(', ')}], not ${tensor.dtype} [${tensor.shape.join(', ')}].`,
    );
  }
}
