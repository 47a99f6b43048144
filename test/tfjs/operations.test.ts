// TensorFlow.js's own tests of its operations, gradients, tensors and optimisers, on the native CPU backend.
import * as tf from '@tensorflow/tfjs';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { use, variants } from '../../packages/tensor/src/testing/backends.js';
import { EXCLUSIONS } from './exclusions.js';
import { load, testFiles } from './loader.js';

const [variant] = variants;
const [titles, unused] = [[], new Set(EXCLUSIONS)];

function titled(title, define) {
  const outer = [...titles];
  const path = [...outer, title];
  // Vitest calls a suite's body later, when `titles` has moved on.
  describe(title, () => {
    titles.splice(0, Infinity, ...path);
    define();
    titles.splice(0, Infinity, ...outer);
  });
}

/** A test of Jasmine's may take a callback for its end. */
async function scoped(run) {
  tf.engine().startScope();
  try {
    await (run.length === 0
      ? run()
      : new Promise((done, fail) => run(Object.assign(done, { fail }))?.catch?.(fail)));
  } finally {
    tf.engine().endScope();
    tf.disposeVariables();
  }
}

function it(title, run) {
  const name = [...titles, title].join(' > ');
  const exclusion = EXCLUSIONS.find(([start]) => name.startsWith(start));
  unused.delete(exclusion);
  if (!exclusion) {
    test(title, async () => {
      expect(tf.getBackend()).toBe(`millrace-${variant}`);
      await scoped(run);
    });
  } else test.skip(`${title} (excluded: ${exclusion[1]})`);
}

const expectAsync = (promise) => ({
  toBeRejectedWithError: (message) => expect(promise).rejects.toThrow(message),
});

const spyOn = (object, method) => vi.spyOn(object, method).mockImplementation(() => {});

const globals = {
  describe: titled,
  it,
  expect,
  expectAsync,
  spyOn,
  beforeAll,
  beforeEach,
  afterEach,
  afterAll,
  jasmine: {},
};
/** As in tfjs's own runner, each suite starts with a new engine. */
async function restart() {
  tf.engine().reset();
  // The engine then checks after every kernel that the backend holds no more than its results.
  tf.env().set('IS_TEST', true);
  await use(variant);
}

const jasmineUtil = {
  describeWithFlags: (title, _, define) =>
    titled(title, () => {
      beforeAll(restart);
      define({});
    }),
};

beforeAll(restart);

for (const file of testFiles) load(file, globals, jasmineUtil);

test('every exclusion names a test', () => expect([...unused]).toEqual([]));
