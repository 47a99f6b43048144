import { fromPull } from '@millrace/core';
import { Grp } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { train } from '@millrace/train';
import { lastValueFrom, tap, toArray } from 'rxjs';
import { scratch } from './scratch.js';

/** Trains the default GRP on three games of `rounds` rounds, and gives the events. `onStep` runs as each step begins. */
export async function trainGrp(device, rounds, loop, { onStep, onEvent = () => {}, out = scratch() } = {}) {
  await useDevice({ device });
  const [model, samples] = [new Grp(), 3 * rounds];
  const batch = {
    values: new Float32Array(7 * samples).fill(0.5),
    width: 7,
    offsets: Int32Array.of(0, rounds, 2 * rounds, samples),
    labels: new Int32Array(samples),
    samples,
  };
  const batches = (from) =>
    fromPull(function* () {
      for (let { position } = from; ;) yield { ...batch, next: { epoch: 0, position: ++position } };
    });
  let step = 0;
  model.score = (...args) => (onStep?.(++step), Grp.prototype.score.apply(model, args));
  const job = { model, out, settings: { train: loop }, data: { batchesPerEpoch: 1e6, batches } };
  return lastValueFrom(train(job).pipe(tap(onEvent), toArray())).finally(() => model.dispose());
}
