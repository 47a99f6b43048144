// The time spent in kernels that are still JavaScript, so that a slow run can name them.
let clock: Map<string, number> | undefined;

export function timed<T>(kernelName: string, run: () => T): T {
  if (!clock) return run();
  const start = performance.now();
  const result = run();
  clock.set(kernelName, (clock.get(kernelName) ?? 0) + performance.now() - start);
  return result;
}

/** Adds the milliseconds that `work` spends in each such kernel to `times`. */
export function timingScript<T>(times: Map<string, number>, work: () => T): T {
  const outer = clock;
  clock = times;
  try {
    return work();
  } finally {
    clock = outer;
  }
}
