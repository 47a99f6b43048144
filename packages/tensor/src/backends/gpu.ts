/** The device that was asked for cannot be used, or has failed. The message gives the cause and the fix. */
export class DeviceError extends Error {
  override readonly name = 'DeviceError';
}

/** One GPU of one backend, found but not yet in use. */
export interface Gpu {
  readonly description: string;
  /** Software on the CPU that takes a GPU's place, for tests. */
  readonly standIn: boolean;
  /** How many the backend has. */
  readonly count: number;
  /** Free bytes, where the backend can tell. */
  readonly memory?: number;
  readonly kernels: 'ptx' | 'wgsl' | 'portable';
  /** Makes it tfjs's current backend. */
  use(): Promise<void>;
}
