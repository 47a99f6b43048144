// Gives a backend all of TensorFlow.js's kernels: ours where there is one, and otherwise tfjs's JavaScript.
import * as tf from '@tensorflow/tfjs';
import type { Machine } from '../primitives/primitives.js';
import { elementwiseKernels } from './elementwise.js';
import { replaceGradients } from './gradients.js';
import { indexingKernels } from './indexing.js';
import { fuseLayers } from './layers.js';
import { layoutKernels, relabellingKernels } from './layout.js';
import { productKernels } from './products.js';
import { reductionKernels } from './reductions.js';
import { resizingKernels } from './resizing.js';
import { timed, timeDraws } from './script-time.js';
import { recordCopiesInOrder } from './second-derivatives.js';
import type { Info, StockKernels } from './stock-kernel.js';
import { windowKernels } from './windows.js';

export const STOCK_KERNELS: Partial<StockKernels> = {
  ...elementwiseKernels,
  ...indexingKernels,
  ...layoutKernels,
  ...productKernels,
  ...reductionKernels,
  ...relabellingKernels,
  ...resizingKernels,
  ...windowKernels,
};

/** How a backend runs tfjs's JavaScript. */
export interface Script {
  run(stock: tf.KernelConfig, call: Parameters<tf.KernelFunc>[0]): Info | Info[];
  /** Whether that is the better way for this call, though we have a kernel. */
  isBetter?(kernelName: string, call: Parameters<tf.KernelFunc>[0]): boolean;
}

function hasOnly(inputs: Record<string, Info | undefined>, allowsStrings: boolean): boolean {
  for (const name in inputs) {
    const dtype = inputs[name]?.dtype;
    if (dtype === 'complex64' || (dtype === 'string' && !allowsStrings)) return false;
  }
  return true;
}

/** Whether the changes to tfjs that all of our backends share have been made. */
let isAdapted = false;

export function registerStockKernels(backendName: string, script: Script): void {
  for (const stock of tf.getKernelsForBackend('cpu')) {
    const { kernelName } = stock;
    const [own, relabels] = [STOCK_KERNELS[kernelName], kernelName in relabellingKernels];
    const kernelFunc: tf.KernelFunc = (call) => {
      const [machine, inputs] = [call.backend as Machine, call.inputs as Record<string, Info>];
      const isOurs = own && hasOnly(inputs, relabels) && (relabels || !script.isBetter?.(kernelName, call));
      return (
        (isOurs && own(machine, inputs, (call.attrs ?? {}) as never)) ||
        timed(kernelName, () => script.run(stock, call))
      );
    };
    tf.registerKernel({ kernelName, backendName, kernelFunc });
  }
  if (isAdapted) return;
  isAdapted = true;
  replaceGradients();
  fuseLayers();
  recordCopiesInOrder();
  timeDraws();
}
