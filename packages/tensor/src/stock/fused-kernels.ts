// The fused operations that any backend with primitives has.
import { sizeOf } from '../backends/backend.js';
import { kernelsFor } from '../backends/kernel.js';
import { Lookup } from '../ops/lookup.js';
import type { Machine } from '../primitives/primitives.js';
import { compile } from '../primitives/program.js';
import { around, broadcast, copy, evaluate, viewOf } from '../primitives/views.js';
import { frozenKernel } from './frozen-kernel.js';
import { muonKernel } from './muon-kernel.js';
import { projectionKernels } from './projection-kernels.js';
import { recurrentKernel } from './recurrent-kernel.js';

const TIMES = compile((value, factor) => value.mul(factor));

export const kernelsOnPrimitives = [
  muonKernel,
  recurrentKernel,
  ...projectionKernels,

  frozenKernel((machine: Machine) => ({
    multiply: (product) => machine.primitives.multiply(product),
    repeat: (input, output) => copy(machine, output.shape, broadcast(input, output.shape), viewOf(output)),
    scale: (tensor, factor) =>
      evaluate(machine, TIMES, tensor.shape, [viewOf(tensor), factor], [viewOf(tensor)]),
  })),

  kernelsFor<Machine>()(Lookup, {
    accepts: (_, { table }, { ids }) => sizeOf(table) > 0 && ids.length > 0,

    forward: ({ primitives }, { table, output }, { ids }) =>
      primitives.gather(around(table.shape, 0), ids, table, output),

    backward: ({ primitives }, { table }, { ids }, { outputGradient, gradients }) =>
      primitives.scatterAdd(table.shape, ids, outputGradient, gradients.table),
  }),
];
