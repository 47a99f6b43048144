// Registers tfjs-node-gpu's backend from its parts. Its index would look for the binding in its own folder, make
// itself the current backend, and load much that only Keras models need.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { replaceGradients } from '../../stock/gradients.js';
import type { Backend } from '../backend.js';
import type { Binding } from './binding.js';
import { dropoutKernel } from './dropout.js';
import { packageFolder } from './installation.js';
import { BACKEND, replaceKernels } from './kernels.js';
import type { NodeBackend } from './operations.js';
import { withScalarsKept } from './uploads.js';

/** Below every other backend, so that tfjs never picks this one by itself. */
const PRIORITY = -1;

export function registerTensorflowBackend(binding: Binding): void {
  const require = createRequire(join(packageFolder(), 'dist', 'index.js'));
  // The package calls these two, which later versions of Node have removed or warn about.
  Object.assign(require('node:util') as object, {
    isArray: Array.isArray,
    isNullOrUndefined: (value: unknown) => value === null || value === undefined,
  });
  require('./register_all_kernels.js');
  const { NodeJSKernelBackend } = require('./nodejs_kernel_backend.js') as {
    NodeJSKernelBackend: new (binding: Binding, packageName: string) => NodeBackend;
  };
  function create(): NodeBackend & Backend {
    const backend = new NodeJSKernelBackend(withScalarsKept(binding), '@tensorflow/tfjs-node-gpu');
    // The stock `read` calls `readSync`, where an awaited read between steps would pass for one inside a step.
    const readSync = backend.readSync.bind(backend);
    backend.read = (dataId) => new Promise((resolve) => resolve(readSync(dataId)));
    return Object.assign<NodeBackend, Backend>(backend, {
      kernels: new Map([dropoutKernel]),
      queuesWork: true,
      allocate: (shape) => ({
        dataId: backend.write(null as never, shape, 'float32'),
        shape,
        dtype: 'float32',
      }),
    });
  }
  tf.registerBackend(BACKEND, create, PRIORITY);
  replaceKernels();
  replaceGradients();
}
