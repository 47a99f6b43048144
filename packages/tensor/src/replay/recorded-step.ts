// Records a step while it runs, and replays it for as long as the tensors that it used are as it left them.
import * as tf from '@tensorflow/tfjs';
import type { Machine } from '../primitives/primitives.js';
import { isExclusive, unshare } from '../variables.js';
import { Recording, type Track } from './recording.js';
import { isAsItWas, keptInPlace, type VariableState, variablesNow } from './variable-states.js';

/** What a step gives: a few named tensors for each of its batches. */
export type Results = Readonly<Record<string, tf.Tensor>>[];

export class RecordedStep {
  replays = 0;
  readonly recording: Recording;
  private track: Track | undefined;
  private names: string[][] = [];
  private variables: VariableState[] = [];

  constructor(
    private readonly machine: Machine,
    inputs: readonly NodeJS.TypedArray[],
  ) {
    this.recording = new Recording(inputs);
  }

  /** Takes the step. `assigned` are the variables that it is expected to give new tensors. */
  record(work: () => Results, assigned: readonly tf.Variable[]): Results {
    const { machine, recording } = this;
    assigned.forEach(unshare);
    const variables = variablesNow();
    const track = (this.track = machine.startTrack?.(recording) as Track);
    Recording.current = recording;
    recording.followVariables();
    let copies: tf.TensorInfo[];
    try {
      const results = keptInPlace(machine, assigned, work);
      this.names = results.map(Object.keys);
      copies = results.flatMap((named) => Object.values(named).map((result) => track.handOut(result)));
      tf.dispose(results);
    } catch (error) {
      recording.postpone('failed');
      throw error;
    } finally {
      Recording.current = undefined;
      track.stop();
    }
    if (!variables.every(isAsItWas)) recording.postpone('assigns to a variable');
    if ([...recording.made].some((dataId) => machine.refCount(dataId) > 0))
      recording.postpone('keeps a tensor');
    this.variables = variables.filter(
      ({ variable, dataId }) => recording.borrowed.has(dataId) || recording.moved.has(variable),
    );
    // Each of these is checked as a variable.
    for (const { dataId } of recording.writtenInPlace) recording.borrowed.delete(dataId);
    if (!recording.flaw) track.complete();
    return this.tensorsOf(copies);
  }

  isIntact(): boolean {
    const { machine, recording, track } = this;
    if (recording.flaw || tf.backend() !== machine || !this.variables.every(isAsItWas)) return false;
    for (const dataId of recording.borrowed) if (machine.refCount(dataId) === 0) return false;
    for (const variable of recording.writtenInPlace) if (!isExclusive(variable, machine)) return false;
    return track?.isIntact() ?? false;
  }

  replay(): Results {
    this.replays++;
    try {
      return this.tensorsOf((this.track as Track).replay());
    } finally {
      for (const { variable, dataId } of this.variables) variable.dataId = dataId;
    }
  }

  dispose(): void {
    this.track?.dispose();
  }

  private tensorsOf(results: readonly tf.TensorInfo[]): Results {
    let next = 0;
    const tensor = (): tf.Tensor => tf.engine().makeTensorFromTensorInfo(results[next++], this.machine);
    return this.names.map((names) => Object.fromEntries(names.map((name) => [name, tensor()])));
  }
}
