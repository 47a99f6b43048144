// Which of a network's parameters are hidden weight matrices, which Muon is for, and how each is seen as a matrix.
import type { Model } from '@millrace/models';
import type { MatrixShape } from '@millrace/tensor/internal';

export type Network = Pick<Model, 'parameters' | 'hiddenWeights'>;

/**
 * A convolution is its filters against all else. They come first in PyTorch's layout, [filters, channels, size, size],
 * and last in TensorFlow's, [size, size, channels, filters].
 */
export function matrixOf({ shape, size }: { shape: readonly number[]; size: number }): MatrixShape {
  const [first, last] = [shape[0], shape[shape.length - 1]];
  return shape.length >= 4 && first > last ? [first, size / first] : [size / last, last];
}

/** Unless the model names them: all matrices but embeddings, the first (the input layer) and the last (the head). */
export function hiddenWeightsOf({ parameters, hiddenWeights }: Network): readonly string[] {
  return (
    hiddenWeights ??
    [...parameters]
      .filter(([, { rank }]) => rank >= 2)
      .slice(1, -1)
      .filter(([name, weights]) => !/emb|table/i.test(name) && Math.min(...matrixOf(weights)) > 1)
      .map(([name]) => name)
  );
}
