// E pairs, D width.
import { type Decoding, type LinkInputs, LinkScores } from '../../../ops/link-scores.js';
import { sizeOf, withScratch } from '../../backend.js';
import type { Buffers } from '../../kernel.js';
import { type CudaBackend, kernel } from '../backend.js';
import { launchEach, WARPS } from '../grid.js';
import { type Pointer, struct } from '../parameters.js';
import { scatterAdd } from '../sums.js';
import { multiply, weightGradient } from '../product.js';

const Decoder = struct('ppp pp iii');

function launchOnPairs(
  cuda: CudaBackend,
  name: string,
  { rowStates, columnStates, diagonals, matrices }: Buffers<LinkInputs>,
  { relations, rows, columns, symmetric }: Decoding,
  ...rest: Pointer[]
): void {
  const [E, [, D]] = [rows.length, rowStates.shape];
  const ids = new Int32Array(3 * E);
  [relations, rows, columns].forEach((part, i) => ids.set(part, i * E));
  withScratch(cuda, matrices ? [matrices.shape] : [], (transposes) => {
    // A symmetric decoder's matrices are their own transposes.
    if (matrices)
      launchEach(
        cuda,
        'graph.mixWithTransposes',
        sizeOf(matrices),
        D,
        matrices,
        symmetric ? 0.5 : 0,
        transposes,
      );
    const stride = matrices && matrices.shape[0] > 1 ? D * D : 0;
    const decoder = Decoder(
      rowStates,
      columnStates,
      diagonals,
      symmetric ? transposes : matrices,
      transposes,
      E,
      D,
      stride,
    );
    cuda.launch(name, Math.ceil(E / WARPS), decoder, ids, ...rest);
  });
}

export const linkKernels = [
  kernel(LinkScores, {
    forward: (cuda, tensors, pairs) =>
      launchOnPairs(cuda, 'graph.scoreLinks', tensors, pairs, tensors.output),

    backward(cuda, tensors, pairs, { outputGradient, gradients }) {
      const [E, [, D], { diagonals, matrices }] = [pairs.rows.length, tensors.rowStates.shape, gradients];
      withScratch(cuda, [[5, E, D], matrices?.shape ?? [0]], (terms, lopsided) => {
        launchOnPairs(cuda, 'graph.linkGradientTerms', tensors, pairs, outputGradient, terms);
        const [forRows, forColumns, forDiagonals, left, right] = [0, 1, 2, 3, 4].map((i) =>
          cuda.address(terms, i * E * D),
        );
        scatterAdd(cuda, pairs.rows, forRows, gradients.rowStates);
        scatterAdd(cuda, pairs.columns, forColumns, gradients.columnStates);
        if (diagonals) scatterAdd(cuda, pairs.relations, forDiagonals, diagonals);
        if (!matrices) return;
        const sums = pairs.symmetric ? lopsided : matrices;
        if (matrices.shape[0] > 1) scatterAdd(cuda, pairs.relations, left, sums, right);
        else multiply(cuda, weightGradient([E, D, D], { at: left }, { at: right }, [sums]));
        if (pairs.symmetric)
          launchEach(cuda, 'graph.mixWithTransposes', sizeOf(matrices), D, sums, 0.5, matrices);
      });
    },
  }),
];
