// bf16 is a setting of the matrix products, convolution and attention, not a dtype. Their operands are rounded to
// nearest even; tensors, sums and everything else stay float32.
import { currentBackend } from './backends/backend.js';

export type Precision = 'float32' | 'bf16';

let current: Precision = 'float32';

/** What a kernel that is called now should multiply in. */
export const currentPrecision = (): Precision => current;

export const isBf16 = (): boolean => current === 'bf16';

/** Runs `work`, which must not be async. A backward pass has the precision of the scope that it runs in. */
export function withPrecision<T>(precision: Precision, work: () => T): T {
  const outer = current;
  current = precision;
  try {
    return work();
  } finally {
    current = outer;
  }
}

/** Whether the current device has instructions that make large products faster in bf16. */
export const hasFastBf16 = (): boolean => currentBackend().hasFastBf16 ?? false;
