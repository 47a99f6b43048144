// One step, written down while it runs so that it can run again without TensorFlow.js's engine. The device keeps the
// work itself in a `Track`. This keeps account of where each value comes from, and gives up at one of unknown origin.
import * as tf from '@tensorflow/tfjs';

export type DataId = tf.TensorInfo['dataId'];

/** A device's part of a recording. Until `stop`, the device also runs what it is given. */
export interface Track {
  /** Runs `first`. `again` is the same call for a replay, which `varies` if its attributes change from step to step. */
  kernel(first: () => void, again: () => void, varies: boolean): void;
  /** A copy of a result, of which each replay gives a new one. */
  handOut(result: tf.TensorInfo): tf.TensorInfo;
  stop(): void;
  /** Readies a recording that has no flaw for its replays. */
  complete(): void;
  /** Whether the memory that a replay needs is free. */
  isIntact(): boolean;
  replay(): tf.TensorInfo[];
  dispose(): void;
}

/** A recording keeps its constants, so they must be small beside a step's memory. */
const MOST_CONSTANT_BYTES = 2 ** 22;

const isUniform = (values: NodeJS.TypedArray): boolean => values.every((value) => value === values[0]);

export class Recording {
  /** The one that is being made. */
  static current: Recording | undefined;

  /** What the host does in a replay, in order. */
  readonly actions: (() => void)[] = [];
  /** The first reason not to replay it. A flaw that is not lasting may be gone from a later recording. */
  flaw: { readonly reason: string; readonly isLasting: boolean } | undefined;
  readonly made = new Set<DataId>();
  /** Tensors from before the step that it uses. */
  readonly borrowed = new Set<DataId>();
  readonly writtenInPlace = new Set<tf.Variable>();
  readonly moved = new Set<tf.Variable>();
  /** Whether the code that is running now runs again in each replay, and so may read what changes. */
  isRepeated = false;
  /** What the kernel that is running has allocated for itself. */
  scratch: DataId[] | undefined;
  private readonly constants = new Set<DataId>();
  private constantBytes = 0;
  private readonly places = new Map<tf.Variable, DataId>();

  /** `inputs` get new values before each replay. */
  constructor(readonly inputs: readonly NodeJS.TypedArray[]) {}

  /** `reason` says what the step does. */
  abandon(reason: string): void {
    this.flaw ??= { reason, isLasting: true };
  }

  postpone(reason: string): void {
    this.flaw ??= { reason, isLasting: false };
  }

  isInput({ buffer }: ArrayBufferView): boolean {
    return this.inputs.some((input) => input.buffer === buffer);
  }

  isConstant(dataId: DataId): boolean {
    return this.constants.has(dataId);
  }

  noteMade(dataId: DataId): void {
    this.made.add(dataId);
    this.scratch?.push(dataId);
  }

  noteUsed(dataId: DataId): void {
    if (!this.made.has(dataId)) this.borrowed.add(dataId);
  }

  noteRead(dataId: DataId): void {
    if (!this.isConstant(dataId)) this.abandon('reads a tensor on the host');
  }

  /** A tensor made of host values is an input, a filling such as `tf.scalar`'s, or a kernel's table for some shape. */
  noteWritten(dataId: DataId, values: tf.backend_util.BackendValues | null): void {
    this.noteMade(dataId);
    if (!ArrayBuffer.isView(values)) return this.abandon('makes a tensor that is not of numbers');
    if (this.isInput(values)) return;
    this.constants.add(dataId);
    const isKernels = this.scratch !== undefined || tf.engine().state.kernelDepth > 0;
    const mayBeConverted = (input: NodeJS.TypedArray): boolean =>
      input.length === values.length && input[0] === values[0] && isUniform(input);
    if (this.isRepeated || !(isKernels || isUniform(values)))
      this.abandon('makes a tensor of an array that is not in its batch');
    else if (this.inputs.some(mayBeConverted))
      this.postpone('has a constant that may be a copy of its batch');
    else if ((this.constantBytes += values.byteLength) > MOST_CONSTANT_BYTES)
      this.abandon('makes large tensors on the host');
  }

  /** Recorded calls name variables, so a replay must move each to other memory wherever `assign` did, and back at its end. */
  followVariables(): void {
    for (const variable of Object.values(tf.engine().registeredVariables)) {
      const [{ dataId }, before] = [variable, this.places.get(variable)];
      this.places.set(variable, dataId);
      if (!before || before === dataId) continue;
      this.moved.add(variable);
      this.actions.push(() => (variable.dataId = dataId));
    }
  }

  /** Runs `work` with another `scratch` and `isRepeated`. */
  within<T>(scratch: DataId[] | undefined, isRepeated: boolean, work: () => T): T {
    const outer = { scratch: this.scratch, isRepeated: this.isRepeated };
    Object.assign(this, { scratch, isRepeated });
    try {
      return work();
    } finally {
      Object.assign(this, outer);
    }
  }
}
