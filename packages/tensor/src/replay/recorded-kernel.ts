// Puts a fused operation's kernel calls on a recording, each with all that is needed to make it again.
import * as tf from '@tensorflow/tfjs';
import { currentBackend } from '../backends/backend.js';
import type { KernelEntry } from '../backends/kernel.js';
import { currentPrecision, withPrecision } from '../precision.js';
import { varies } from './each-step.js';
import { type DataId, Recording, type Track } from './recording.js';

type AnyKernel = KernelEntry[1];

/** `again` is for where a replay's call differs from the first. */
export function recordCall(attributes: unknown, first: () => void, again = first): void {
  const [recording, backend, precision] = [Recording.current, currentBackend(), currentPrecision()];
  if (!recording || recording.scratch) return first();
  recording.followVariables();
  const scratch: DataId[] = [];
  const isVarying = varies(recording, attributes);
  (backend.track as Track).kernel(
    () => recording.within(scratch, isVarying, first),
    () => withPrecision(precision, again),
    isVarying,
  );
  if (scratch.some((dataId) => backend.refCount(dataId) > 0))
    recording.abandon('has a kernel that keeps memory of its own');
}

function ofShape(kept: tf.TensorInfo | undefined, shape: number[]): tf.TensorInfo {
  if (kept && tf.util.arraysEqual(kept.shape, shape)) return kept;
  throw new Error('A replayed kernel must keep tensors of the shapes that it was recorded with.');
}

export function recordedKernel(kernel: AnyKernel, recording: Recording): AnyKernel {
  const recorded: AnyKernel = {
    forward(backend, tensors, attributes, pass) {
      const kept: tf.TensorInfo[] = [];
      const keep = (shape: number[]): tf.TensorInfo =>
        kept[kept.push(recording.within(undefined, false, () => pass.keep(shape))) - 1];
      function again(): void {
        let next = 0;
        kernel.forward(backend, tensors, attributes, {
          isRecording,
          keep: (shape) => ofShape(kept[next++], shape),
        });
      }
      const { isRecording } = pass;
      recordCall(
        attributes,
        () => kernel.forward(backend, tensors, attributes, { isRecording, keep }),
        again,
      );
    },

    backward: (...given) => recordCall(given[2], () => kernel.backward?.(...given)),
  };
  if (!kernel.backward) delete recorded.backward;
  return recorded;
}
