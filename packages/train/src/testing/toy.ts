// A model and data of a user's own, made with nothing but the public API.
import { fromPull, randomFor } from '@millrace/core';
import { meanScores } from '@millrace/models';
import { weightsOf } from '@millrace/models';
import { linear, ownVariable } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { lastValueFrom, of, tap, toArray } from 'rxjs';
import { metricsLog } from '../reporters/metrics-log.js';
import { train } from '../trainer.js';

const ROWS = 23;

function batchOf(epoch, from, to) {
  const inputs = Array.from({ length: to - from }, (_, i) => {
    const random = randomFor(epoch, from + i);
    return [random.float(), random.float()];
  });
  return {
    inputs,
    samples: to - from,
    next: to < ROWS ? { epoch, position: to } : { epoch: epoch + 1, position: 0 },
  };
}

export function toyModel({ outputs = 1, noise = 0.1 } = {}) {
  const parameters = new Map([
    ['weight', ownVariable(new Float32Array(2 * outputs), [outputs, 2])],
    ['bias', ownVariable(new Float32Array(outputs), [outputs])],
  ]);
  const score = ({ inputs }, { training, random }) => {
    const shift = training ? noise * random().float() : 0;
    const targets = tf.tensor(inputs.map(([a, b]) => [3 * a - b + shift]));
    return {
      loss: linear(tf.tensor(inputs), parameters.get('weight'), { bias: parameters.get('bias') })
        .sub(targets)
        .square()
        .mean(),
    };
  };
  return { name: 'toy', parameters, score };
}

export function toyData(size = 5, checksums = { train: ['a'], val: ['v'] }) {
  const batches = (from) =>
    fromPull(function* () {
      for (let at = from; ;) {
        const batch = batchOf(at.epoch, at.position, Math.min(ROWS, at.position + size));
        yield batch;
        at = batch.next;
      }
    });
  return {
    batchesPerEpoch: Math.ceil(ROWS / size),
    batches,
    identity: { checksums: checksums.train },
    validationIdentity: { checksums: checksums.val },
  };
}

/** Trains a fresh model. `stopWhen` interrupts it at an event. */
export async function runToy(out, settings, { stopWhen = () => false, model = toyModel(), ...job } = {}) {
  const stop = new AbortController();
  const validate = () => meanScores(model, of(batchOf(-1, 0, ROWS)));
  const { data = toyData() } = job;
  const { validationIdentity } = data;
  try {
    const events = await lastValueFrom(
      train({ model, data, validate, validationIdentity, out, settings, signal: stop.signal, ...job }).pipe(
        metricsLog(out),
        tap((event) => stopWhen(event) && stop.abort()),
        toArray(),
      ),
    );
    const ofType = (type) => events.filter((event) => event.type === type);
    const said = events.flatMap((event) => event.message ?? []).join('\n');
    return { ofType, said, end: events.at(-1), weights: weightsOf(model.parameters) };
  } finally {
    tf.dispose([...model.parameters.values()]);
  }
}
