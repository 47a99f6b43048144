// Chooses how each step is taken: by TensorFlow.js's engine, the same while it is recorded, or by replay.
import type * as tf from '@tensorflow/tfjs';
import { sizeClassOf } from '../backends/size-class.js';
import { currentMachine, type Machine } from '../primitives/primitives.js';
import { RecordedStep, type Results } from './recorded-step.js';
import { keptInPlace, variablesNow } from './variable-states.js';

type Arrays = readonly NodeJS.TypedArray[];
type View = new (buffer: ArrayBuffer, offset: number, length: number) => NodeJS.TypedArray;

const MOST_KEYS = 32;
/** A recording that is replayed less often than this has cost more than it saved. */
const LEAST_REPLAYS = 8;

interface Entry {
  step?: RecordedStep;
  /** How many steps are taken before each recording, and how many of them are left. */
  patience: number;
  wait: number;
}

function fill(inputs: Arrays, arrays: Arrays): void {
  inputs.forEach((input, i) => (input as Float32Array).set(arrays[i] as Float32Array));
}

export class Replayer {
  readonly isAllowed = process.env.MILLRACE_REPLAY !== '0';
  /** How many steps were replayed. */
  replays = 0;
  /** What the steps do that rules replay out. */
  obstacle: string | undefined;
  private readonly entries = new Map<string, Entry>();
  /** Memory for the inputs, which all recordings share. */
  private readonly buffers: ArrayBuffer[] = [];
  /** The variables that steps give new tensors, such as moving means. */
  private readonly assigned: tf.Variable[] = [];

  /**
   * Gives what `step(arrays)` gives, and has its effects. Steps with one `key` must have arrays of the same types and
   * lengths, and differ in nothing but the values in those and what `eachStep` makes.
   */
  take<Given extends Results>(key: string, arrays: Arrays, step: (arrays: Arrays) => Given): Given;
  take(key: string, arrays: Arrays, step: (arrays: Arrays) => Results): Results {
    const machine = currentMachine();
    if (!machine?.startTrack || !this.isAllowed || this.obstacle) return step(arrays);
    const entry = this.entryFor(key);
    if (!entry) return this.takeOrdinary(machine, () => step(arrays));
    if (entry.step?.isIntact()) {
      fill(entry.step.recording.inputs, arrays);
      this.replays++;
      return entry.step.replay();
    }
    if (entry.step) {
      entry.wait = entry.patience = entry.step.replays < LEAST_REPLAYS ? 2 * entry.patience : 1;
      entry.step.dispose();
      entry.step = undefined;
    }
    if (entry.wait-- > 0) return this.takeOrdinary(machine, () => step(arrays));
    return this.record(machine, entry, arrays, step);
  }

  dispose(): void {
    for (const { step } of this.entries.values()) step?.dispose();
    this.entries.clear();
    this.buffers.length = 0;
  }

  private entryFor(key: string): Entry | undefined {
    const { entries } = this;
    if (entries.has(key)) return entries.get(key);
    if (entries.size === MOST_KEYS) {
      const unrecorded = [...entries].find(([, { step }]) => !step);
      if (!unrecorded) return undefined;
      entries.delete(unrecorded[0]);
    }
    return entries.set(key, { patience: 1, wait: 1 }).get(key);
  }

  private takeOrdinary(machine: Machine, step: () => Results): Results {
    const { assigned } = this;
    const others = variablesNow().filter(
      ({ variable }) => !variable.trainable && variable.dtype === 'float32' && !assigned.includes(variable),
    );
    const results = keptInPlace(machine, assigned, step);
    for (const { variable, dataId } of others) if (variable.dataId !== dataId) assigned.push(variable);
    return results;
  }

  private record(machine: Machine, entry: Entry, arrays: Arrays, step: (arrays: Arrays) => Results): Results {
    const inputs = arrays.map((array, i) => {
      if ((this.buffers.at(i)?.byteLength ?? -1) < array.byteLength)
        this.buffers[i] = new ArrayBuffer(sizeClassOf(array.byteLength));
      const { constructor: Like } = Object.getPrototypeOf(array) as { constructor: View };
      return new Like(this.buffers[i], 0, array.length);
    });
    fill(inputs, arrays);
    const recorded = (entry.step = new RecordedStep(machine, inputs));
    const results = recorded.record(() => step(inputs), this.assigned);
    const { flaw } = recorded.recording;
    if (flaw?.isLasting) {
      this.obstacle = flaw.reason;
      this.dispose();
    } else if (flaw) {
      // The step may have kept a tensor of its inputs, so they are never filled again.
      for (const other of this.entries.values()) other.step?.recording.postpone(flaw.reason);
      this.buffers.length = 0;
    }
    return results;
  }
}
