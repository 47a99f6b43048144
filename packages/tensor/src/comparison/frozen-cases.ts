import * as tf from '@tensorflow/tfjs';
import {
  frozenCrossEntropy,
  frozenLookup,
  type FrozenMatrix,
  frozenMatrix,
  frozenProjections,
} from '../ops/frozen.js';
import { type Case, labelsOf, noise, numbers, picks, traced } from './inputs.js';

/** Every fourth value is zero, which makes a denormal of the float32 that holds it and the value before it. */
function withFrozen(shapes: [number, number][], caseFor: (...matrices: FrozenMatrix[]) => Case): Case {
  return () => {
    const matrices = shapes.map(([rows, columns], key) => {
      const words = new Uint32Array(numbers(rows * columns, `frozen ${key}`).buffer);
      return frozenMatrix(
        Uint16Array.from(words, (word, i) => (i % 4 === 3 ? 0 : word >>> 16)),
        [rows, columns],
      );
    });
    try {
      return caseFor(...matrices)();
    } finally {
      tf.dispose(matrices.map(({ stored }) => stored));
    }
  };
}

// prettier-ignore
export const frozenCase = ([rows, width, outputs, rank]: number[]): Case =>
  withFrozen([[outputs, width], [5, width], [width, outputs]], (first, second, back) =>
    traced([[rows, width], [rank, width], [outputs, rank]], (x, down, up) => {
      const layers = [{ weight: first, adapter: { down, up } }, { weight: second, bias: noise([5]) }];
      const [wide, narrow] = frozenProjections(x, layers, 0.7);
      return tf.concat([frozenProjections(wide, [{ weight: back }], 1, x)[0], narrow], 1);
    }));

// prettier-ignore
export const frozenTableCase = ([rows, width, entries]: number[]): Case =>
  withFrozen([[entries, width]], (table) =>
    traced([[rows, width], [2, width]], (x, down) => {
      const [adapter, labels] = [{ down, up: noise([entries, 2]) }, labelsOf(rows, entries)];
      const states = frozenLookup(table, picks(rows, entries, 'ids'), adapter).add(x);
      return frozenCrossEntropy(states, table, labels, adapter).add(frozenCrossEntropy(x, table, labels));
    }));
