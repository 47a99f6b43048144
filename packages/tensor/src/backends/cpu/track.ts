// A recorded step on the CPU: its kernel calls, with its allocations and releases between them. A replay takes from the
// pool what an ordinary step takes, so nothing is held between steps.
import type * as tf from '@tensorflow/tfjs';
import type { Primitives } from '../../primitives/primitives.js';
import { recordCall } from '../../replay/recorded-kernel.js';
import { type DataId, Recording, type Track } from '../../replay/recording.js';
import type { CpuBackend } from './backend.js';

export class CpuTrack implements Track {
  private results: tf.TensorInfo[] = [];

  constructor(
    private readonly cpu: CpuBackend,
    readonly recording: Recording,
  ) {}

  /** What a kernel does for itself, it does again in a replay. */
  note(action: () => void): void {
    if (!this.recording.scratch) this.recording.actions.push(action);
  }

  noteUsed(dataId: DataId): void {
    this.recording.noteUsed(dataId);
    if (!this.recording.scratch) this.recording.noteRead(dataId);
  }

  kernel(first: () => void, again: () => void): void {
    first();
    this.note(again);
  }

  handOut({ dataId, shape, dtype }: tf.TensorInfo): tf.TensorInfo {
    const { cpu } = this;
    const copy = (): tf.TensorInfo => cpu.makeTensorInfo(shape, dtype, cpu.readSync(dataId));
    this.recording.noteUsed(dataId);
    this.note(() => this.results.push(copy()));
    cpu.track = undefined;
    const own = copy();
    cpu.track = this;
    return own;
  }

  stop(): void {
    this.cpu.track = undefined;
  }

  complete(): void {}

  isIntact(): boolean {
    return true;
  }

  replay(): tf.TensorInfo[] {
    this.results = [];
    try {
      for (const action of this.recording.actions) action();
    } catch (error) {
      for (const dataId of this.recording.made) this.cpu.disposeData(dataId, true);
      throw error;
    }
    return this.results;
  }

  dispose(): void {}
}

/** The stock kernels allocate their own outputs, so it is their calls of primitives that are recorded. */
export function recordedPrimitives(primitives: Primitives): Primitives {
  const calls = Object.entries(primitives) as [string, (...args: unknown[]) => void][];
  const recorded = calls.map(([name, call]) => [
    name,
    (...args: unknown[]): void => (Recording.current ? recordCall({}, () => call(...args)) : call(...args)),
  ]);
  return Object.fromEntries(recorded) as Primitives;
}
