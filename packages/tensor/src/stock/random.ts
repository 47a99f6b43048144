// Random tensors that follow Math.random, made where the tensors live. The values are laid out in a square, and each
// is a multiply-add hash of its row's keys and its column's, so the host draws only a few keys for each side.
import * as tf from '@tensorflow/tfjs';
import { apply } from '../primitives/expression.js';
import { currentMachine, type Machine } from '../primitives/primitives.js';
import { compile } from '../primitives/program.js';
import { evaluated, mapped, viewOf } from '../primitives/views.js';
import { type Info, using } from './stock-kernel.js';

/** In int32, which wraps. Only the high bits are good, and those are what a float keeps. */
const HASH = compile((a, b, c, d, e, f) => a.mul(b).add(c.mul(d)).add(e).add(f));

/** Box and Muller's transform. */
const NORMAL = compile((first, second, mean, deviation) => {
  const uniform = apply('abs', first)
    .add(0.5)
    .mul(2 ** -31);
  const radius = apply('sqrt', apply('abs', apply('log', uniform)).mul(2));
  return radius
    .mul(apply('cos', second.mul(Math.PI * 2 ** -31)))
    .mul(deviation)
    .add(mean);
});

/** At least `count` of int32, spread evenly over its range. */
function words(machine: Machine, count: number): Info {
  const side = Math.ceil(Math.sqrt(count));
  const keys = Array.from({ length: 6 }, (_, i): Info => {
    const shape = i % 2 ? [side] : [side, 1];
    const values = Int32Array.from({ length: side }, () => Math.random() * 2 ** 32);
    return { dataId: machine.write(values, shape, 'int32'), shape, dtype: 'int32' };
  });
  try {
    return mapped(machine, HASH, keys, 'int32');
  } finally {
    for (const { dataId } of keys) machine.disposeData(dataId);
  }
}

/** The current backend must have primitives. */
export function normalNoise(shape: number[], mean: number, deviation: number): tf.Tensor {
  const [machine, count] = [currentMachine() as Machine, tf.util.sizeFromShape(shape)];
  const noise = using(machine, words(machine, count), (first) =>
    using(machine, words(machine, count), (second) =>
      evaluated(machine, NORMAL, shape, [viewOf(first, shape), viewOf(second, shape), mean, deviation]),
    ),
  );
  return tf.engine().makeTensorFromTensorInfo(noise, machine);
}
