/** The device that was asked for cannot be used, or has failed. The message gives the cause and the fix. */
export class DeviceError extends Error {
  override readonly name = 'DeviceError';
}

/** One GPU of one backend, found but not yet in use. */
export interface Gpu {
  readonly description: string;
  /** Software on the CPU that takes a GPU's place, for tests. */
  readonly standIn: boolean;
  /** For a stand-in that is found where a card should be: how to reach the card. */
  readonly fix?: string;
  /** Its free bytes, where the backend can tell. */
  readonly memory?: number;
  readonly kernels: 'ptx' | 'wgsl' | 'portable';
  /** Makes it tfjs's current backend. */
  use(): Promise<void>;
}

/** The GPUs that one backend reaches. */
export interface GpuKind {
  /** Whether there is a sign of a card for it. It loads nothing. */
  mayBeThere(): boolean;
  /** Takes no card, so the process can still open any. */
  count(): Promise<number>;
  open(index: number): Promise<Gpu>;
}
