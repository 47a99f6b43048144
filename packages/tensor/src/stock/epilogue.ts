// The bias and activation of tfjs's fused kernels, as one pass over the sums.
import * as tf from '@tensorflow/tfjs';
import type { Expression } from '../primitives/expression.js';
import { compile } from '../primitives/program.js';
import { broadcast, evaluate, viewOf } from '../primitives/views.js';
import { elu, leaky, relu, relu6, sigmoid } from './activations.js';
import type { Info, StockKernel } from './stock-kernel.js';

const ACTIVATIONS: Record<string, (x: Expression, slope: Expression) => Expression> = {
  linear: (x) => x,
  relu,
  relu6,
  elu,
  sigmoid,
  leakyrelu: leaky,
  prelu: leaky,
};

const PROGRAMS = new Map(
  Object.entries(ACTIVATIONS).map(([name, activation]) => [
    name,
    compile((x, bias, slope) => activation(x.add(bias), slope)),
  ]),
);

export const withEpilogue =
  (kernel: StockKernel): StockKernel =>
  (machine, inputs, attributes: Pick<tf._FusedMatMulAttrs, 'activation' | 'leakyreluAlpha'>) => {
    const { bias, preluActivationWeights: slopes } = inputs as Partial<typeof inputs>;
    const activation = attributes.activation || 'linear';
    const program = PROGRAMS.get(activation);
    const sums = program && (kernel(machine, inputs, attributes as never) as Info | undefined);
    if (!sums || (!bias && activation === 'linear')) return sums;
    const { shape } = sums;
    const fits = (part: Info | undefined): boolean =>
      !part || tf.util.arraysEqual(tf.backend_util.assertAndGetBroadcastShape(shape, part.shape), shape);
    if (!fits(bias) || !fits(slopes)) return void machine.disposeData(sums.dataId);
    const slope =
      activation === 'prelu' && slopes ? broadcast(slopes, shape) : (attributes.leakyreluAlpha ?? 0.2);
    evaluate(
      machine,
      program,
      shape,
      [viewOf(sums), bias ? broadcast(bias, shape) : 0, slope],
      [viewOf(sums)],
    );
    return sums;
  };
