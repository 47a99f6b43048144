// The hash of ops/dropout.ts in libtensorflow's operations, so that no mask is made on the host and uploaded.
// Words are int64, masked to 32 bits: libtensorflow keeps int32 arithmetic on the host.
import type * as tf from '@tensorflow/tfjs';
import { Drop, type Dropout } from '../../ops/dropout.js';
import { sizeOf } from '../backend.js';
import { kernelsFor } from '../kernel.js';
import type { Handle } from './binding.js';
import { compose, type NodeBackend } from './operations.js';

const WORD = 0xffffffff;

function dropped(backend: NodeBackend, input: tf.TensorInfo, { rate, seed }: Dropout): Handle {
  const threshold = Math.floor(Math.fround(rate) * 2 ** 24) * 2 ** 8;
  return compose(backend, [input], ({ run, cast, whole, real, release }, values) => {
    let word = run('Range', whole(0), whole(sizeOf(input)), whole(1));
    function apply(name: string, operand: { id: number }): void {
      const earlier = word;
      word = run(name, word, operand);
      release(earlier);
      release(operand);
    }
    // Signed factors keep each product inside an int64.
    const multiply = (factor: number): void => apply('Mul', whole(factor | 0));
    function mix(shift: number, factor: number): void {
      apply('BitwiseAnd', whole(WORD));
      apply('BitwiseXor', run('RightShift', word, whole(shift)));
      multiply(factor);
    }
    multiply(0x9e3779b1);
    apply('AddV2', whole(seed));
    mix(16, 0x7feb352d);
    mix(15, 0x846ca68b);
    apply('BitwiseAnd', whole(WORD));
    apply('GreaterEqual', whole(threshold));
    apply('Reshape', run('Shape', values));
    return run('Mul', values, run('Mul', cast(word, 'float32'), real(1 / (1 - rate))));
  });
}

export const dropoutKernel = kernelsFor<NodeBackend>()(Drop, {
  // libtensorflow allocates its own results, so the output adopts one.
  forward(backend, { input, output }, rule) {
    backend.tensorMap.get(output.dataId).id = dropped(backend, input, rule).id;
  },
});
