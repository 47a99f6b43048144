// Every fused operation and its gradients on a device, beside the CPU.
import * as tf from '@tensorflow/tfjs';
import { useDevice } from '../device.js';
import { type Precision, withPrecision } from '../precision.js';
import { CASES } from './cases.js';
import type { Case } from './inputs.js';

/** Each array's largest error, relative to its largest value, must stay below this. */
export const OPERATION_TOLERANCE = 1e-4;

export interface Comparison {
  readonly name: string;
  /** The largest over the operation's output and its gradients. */
  readonly error: number;
  readonly tolerance: number;
}

async function valuesOn(
  device: string,
  cases: Record<string, Case>,
  precision: Precision,
): Promise<Float32Array[][]> {
  await useDevice({ device });
  const values = [];
  for (const [name, compute] of Object.entries(cases)) {
    const before = tf.memory().numTensors;
    try {
      const tensors = withPrecision(precision, () => tf.tidy(compute));
      values.push(await Promise.all(tensors.map((tensor) => tensor.data<'float32'>())));
      tf.dispose(tensors);
    } catch (error) {
      if (error instanceof Error) error.message = `${name} failed on ${device}: ${error.message}`;
      throw error;
    }
    if (tf.memory().numTensors !== before) throw new Error(`${name} leaks tensors on ${device}.`);
  }
  return values;
}

function errorOf(actual: Float32Array, expected: Float32Array): number {
  const largestOf = (values: Float32Array): number =>
    values.reduce((largest, value) => Math.max(largest, Math.abs(value)), 0);
  if (actual.length !== expected.length) return NaN;
  const error = largestOf(expected.map((value, i) => value - actual[i]));
  return error === 0 ? 0 : error / largestOf(expected);
}

/** `precision` is the device's, and the CPU's is always float32. Leaves `device` as the current one. */
export async function compareWithCpu(
  device: string,
  cases = CASES,
  precision: Precision = 'float32',
): Promise<Comparison[]> {
  const [expected, actual] = [
    await valuesOn('cpu', cases, 'float32'),
    await valuesOn(device, cases, precision),
  ];
  return Object.keys(cases).map((name, i) => ({
    name,
    error: Math.max(...expected[i].map((values, j) => errorOf(actual[i][j], values))),
    tolerance: cases[name].tolerance ?? OPERATION_TOLERANCE,
  }));
}
