// WebGPU does not throw: after a failure it passes over the work and leaves old values in the buffers. So each read
// asks here first, and a run can never save weights from after one.
import { DeviceError } from '../gpu.js';

const FILTERS = ['validation', 'internal', 'out-of-memory'] as const;
const INTACT = 'Any checkpoint that was saved is intact.';

export function outOfMemory(cause = 'The GPU has run out of memory'): DeviceError {
  return new DeviceError(
    `${cause}. Raise train.pieces or lower train.batch_size, or use --device cpu. ${INTACT}`,
  );
}

export class Health {
  private failure: Error | undefined;
  private checks: Promise<unknown> = Promise.resolve();

  constructor(private readonly device: GPUDevice) {
    for (const filter of FILTERS) device.pushErrorScope(filter);
    void device.lost.then(({ message }) => this.fail(message));
  }

  /** For a call that the device refused, which it only does once it is lost. */
  fail(cause: unknown): undefined {
    const detail = String(cause).trim().split('\n')[0].replace(/\.$/, '');
    this.failure ??= /out.of.(device.|host.)?memory/i.test(detail)
      ? outOfMemory()
      : new DeviceError(
          `The GPU was lost (${detail}). Run the same command again; if it recurs, lower train.batch_size or use --device cpu. ${INTACT}`,
        );
  }

  /** Resolves once all failures of the calls so far are known. */
  async check(): Promise<void> {
    const popped = FILTERS.map(() => this.device.popErrorScope().catch((error: unknown) => this.fail(error)));
    for (const filter of FILTERS) this.device.pushErrorScope(filter);
    // In order, since running out of memory also makes the calls after it invalid.
    await (this.checks = this.checks.then(async () => {
      const [memory, internal, invalid] = await Promise.all(popped);
      if (memory) this.failure ??= outOfMemory();
      if (internal) this.fail(internal.message);
      if (invalid) this.failure ??= new Error(invalid.message);
    }));
  }

  require(): void {
    if (this.failure) throw this.failure;
  }
}
