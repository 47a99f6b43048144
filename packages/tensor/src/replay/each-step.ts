// How values that change from step to step reach a replayed step. They are made by a function that each replay calls
// again, and only such functions and kernels may read them: a copy made anywhere else would go stale.
import * as tf from '@tensorflow/tfjs';
import { Recording } from './recording.js';

const changing = new WeakSet<object>();
const lasting = new WeakSet<ArrayBufferView>();

/**
 * An operation's attributes, or a part of them: `fixed` with what `make` gives. The batch's arrays belong in `fixed`,
 * as a replay refills them in place. `make` may check them, and may read what another `eachStep` has made.
 */
export function eachStep<Fixed extends object, Made extends object = object>(
  fixed: Fixed,
  make: () => Made = () => ({}) as Made,
): Fixed & Readonly<Made> {
  const recording = Recording.current;
  if (!recording || recording.isRepeated) return Object.assign(fixed, make());
  for (const value of Object.values(fixed))
    if (!(ArrayBuffer.isView(value) && recording.isInput(value))) varies(recording, value);
  let made = recording.within(recording.scratch, true, make);
  recording.actions.push(() => (made = make()));
  for (const name in made) {
    function get(): unknown {
      if (Recording.current?.isRepeated === false)
        Recording.current.abandon(`reads "${name}", which changes from step to step`);
      return made[name];
    }
    Object.defineProperty(fixed, name, { get, enumerable: true });
  }
  changing.add(fixed);
  return fixed as Fixed & Made;
}

/** Marks an array among an operation's attributes as one that never changes, and owes nothing to a batch. */
export function unchanging<T extends ArrayBufferView>(array: T): T {
  lasting.add(array);
  return array;
}

/** Whether attributes hold anything from `eachStep`. Any other array in them may come from the batch unseen. */
export function varies(recording: Recording, value: unknown): boolean {
  if (typeof value !== 'object' || !value || value instanceof tf.Tensor) return false;
  if (changing.has(value)) return true;
  if (!ArrayBuffer.isView(value))
    return Object.values(value).reduce<boolean>((any, part) => varies(recording, part) || any, false);
  if (!lasting.has(value)) recording.abandon('gives an operation an array that a replay would not renew');
  return false;
}
