// Runs the calls of stock-cases.ts on the current backend, and compares what two backends made of them.
import * as tf from '@tensorflow/tfjs';
import { expect, vi } from 'vitest';
import { EXACT_CASES, ROUNDED_CASES, SUMMED_CASES } from './stock-cases.js';
import { drawsFor } from './stock-draws.js';

const CASES = { ...EXACT_CASES, ...ROUNDED_CASES, ...SUMMED_CASES };
export const KERNEL_NAMES = Object.keys(CASES);

export const callsOf = (name, small, large, size) => drawsFor(name, small, large, size).map(CASES[name]);

/** A copy of the arguments, with `change` applied to the drawn values among them. */
function replaced(value, change) {
  if (Array.isArray(value)) return value.map((item) => replaced(item, change));
  if (typeof value !== 'object') return value;
  if ('values' in value) return change(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replaced(item, change)]));
}

const described = ([, ...args]) =>
  JSON.stringify(replaced(args, ({ shape, kind = 'ids' }) => `${kind}[${shape}]`));

const held = () => [tf.memory().numTensors, tf.backend().numDataIds()];

/** tfjs's cast to float32 only relabels its int32. */
const valuesOf = (tensor) =>
  tensor.dtype === 'float32' ? new Float32Array(tensor.dataSync()) : tensor.dataSync();

function outcomeOf([operation, ...args]) {
  let outcome;
  tf.tidy(() => {
    const given = replaced(args, ({ values, shape, dtype }) => tf.tensor(values.slice(), shape, dtype));
    try {
      const results = [operation(...given)].flat();
      outcome = {
        results: results.map((own) => ({ type: `${own.dtype}[${own.shape}]`, values: valuesOf(own) })),
      };
    } catch (error) {
      outcome = { error: error.message };
    }
  });
  return outcome;
}

export const run = (calls) => calls.map(outcomeOf);

/** Fails if a native call leaks, or if too few of the calls are native. */
export function runNatively(name, calls, timingScript) {
  const kernel = vi.spyOn(tf.getKernel(name, tf.getBackend()), 'kernelFunc');
  let native = 0;
  const outcomes = calls.map((call) => {
    kernel.mockClear();
    const [before, times] = [held(), new Map()];
    const outcome = timingScript(times, () => outcomeOf(call));
    if (times.size > 0) return outcome;
    if (kernel.mock.calls.length > 0 && outcome.results) native++;
    if (String(held()) !== String(before)) expect.fail(`${name} leaks on ${described(call)}`);
    return outcome;
  });
  kernel.mockRestore();
  expect(native / calls.length, `the share of ${name}'s calls that are native`).toBeGreaterThan(0.15);
  return outcomes;
}

/** Our kernels take what is smaller than this for zero. */
const TINY = 2e-38;
const TOLERANCE = 2e-5;

function allowance(name, values) {
  if (name in EXACT_CASES || !(values instanceof Float32Array)) return () => 0;
  if (name in ROUNDED_CASES) return (value) => TOLERANCE * Math.abs(value) + TINY;
  const largest = values.reduce(
    (most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most),
    1,
  );
  return () => TOLERANCE * largest;
}

function difference(actual, expected, allowanceFor) {
  if (!actual.results || !expected.results)
    return actual.error === expected.error ? undefined : `error "${actual.error}", not "${expected.error}"`;
  const [types, wanted] = [actual, expected].map(({ results }) => String(results.map(({ type }) => type)));
  if (types !== wanted) return `${types}, not ${wanted}`;
  for (const [i, { values }] of expected.results.entries()) {
    const [own, allowed] = [actual.results[i].values, allowanceFor?.(values)];
    if (own.length !== values.length) return `${own.length} values, not ${values.length}`;
    for (let at = 0; at < values.length; at++) {
      if (Object.is(own[at], values[at])) continue;
      if (allowed && Number.isFinite(values[at]) && Math.abs(own[at] - values[at]) <= allowed(values[at]))
        continue;
      return `${own[at]} at ${at}, not ${values[at]}`;
    }
  }
}

function expectNoDifference(calls, actual, expected, allowanceFor) {
  const faults = calls.flatMap((call, i) => {
    const fault = difference(actual[i], expected[i], allowanceFor);
    return fault ? `${described(call)} gave ${fault}` : [];
  });
  if (faults.length > 0) expect.fail(`${faults.length} calls differ:\n${faults.slice(0, 4).join('\n')}`);
}

/** The same errors, or the same shapes and types with values as close as the kernel's kind allows. */
export const expectAgreeing = (name, calls, actual, expected) =>
  expectNoDifference(calls, actual, expected, (values) => allowance(name, values));

export const expectIdentical = (calls, actual, expected) => expectNoDifference(calls, actual, expected);
