import type * as tf from '@tensorflow/tfjs';
import { type Convolving, GraphConvolution } from '../../../ops/graph-convolution.js';
import { type Decoding, type LinkInputs, LinkScores } from '../../../ops/link-scores.js';
import { SumOfUnitRows } from '../../../ops/unit-rows.js';
import type { Buffers } from '../../kernel.js';
import { type Argument, kernel } from '../backend.js';

function convolutionArguments(
  { weights, input }: { weights: tf.TensorInfo; input?: tf.TensorInfo },
  { group, targets, sources, features, dropout }: Convolving,
  isBackward: boolean,
): Argument[] {
  const [relations, inputWidth, width] = weights.shape;
  const edges = isBackward ? group.bySource : group.byTarget;
  const sparse = isBackward ? features?.byFeature : features?.byNode;
  return [
    ...[relations, targets, sources, inputWidth, width, dropout.rate, dropout.seed],
    ...[edges.offsets, edges.columns, group.targetScales, group.sourceScales, weights, input],
    ...(sparse ? [true, sparse.offsets, sparse.columns] : [false]),
  ];
}

function decoderArguments(
  { rowStates, columnStates, diagonals, matrices }: Buffers<LinkInputs>,
  { relations, rows, columns, relationCount, symmetric }: Decoding,
): Argument[] {
  const [[rowCount, width], [columnCount]] = [rowStates.shape, columnStates.shape];
  return [
    ...[rows.length, width, rowCount, columnCount, relationCount, matrices?.shape[0] ?? 0, symmetric],
    ...[relations, rows, columns, rowStates, columnStates, diagonals, matrices],
  ];
}

export const graphKernels = [
  kernel(GraphConvolution, {
    forward: (cpu, tensors, job) =>
      cpu.call('graphConvolve', ...convolutionArguments(tensors, job, false), tensors.output),

    backward(cpu, tensors, job, { outputGradient, gradients: { weights, input } }) {
      const given = convolutionArguments(tensors, job, true);
      cpu.call('graphConvolveBackward', ...given, outputGradient, weights, input);
    },
  }),

  kernel(SumOfUnitRows, {
    forward: (cpu, { groups, output }, { relu }) =>
      cpu.call('sumUnitRows', ...output.shape, groups.length, relu, groups, output),

    backward(cpu, { groups, output }, { relu }, { outputGradient, gradients }) {
      const rectified = relu ? output : undefined;
      for (const [i, group] of groups.entries())
        cpu.call(
          'sumUnitRowsBackward',
          ...output.shape,
          group,
          rectified,
          outputGradient,
          gradients.groups[i],
        );
    },
  }),

  kernel(LinkScores, {
    forward: (cpu, tensors, job) => cpu.call('scoreLinks', ...decoderArguments(tensors, job), tensors.output),

    backward(cpu, tensors, job, { outputGradient, gradients }) {
      const room = [gradients.rowStates, gradients.columnStates, gradients.diagonals, gradients.matrices];
      const present = room.filter((gradient) => gradient !== undefined);
      cpu.call('scoreLinksBackward', ...decoderArguments(tensors, job), outputGradient, present);
    },
  }),
];
