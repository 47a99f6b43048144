// The time spent in kernels that are still JavaScript, so that a slow run can name them.
import * as tf from '@tensorflow/tfjs';
import { Recording } from '../replay/recording.js';

let clock: Map<string, number> | undefined;

function charge(name: string, start: number): void {
  clock?.set(name, (clock.get(name) ?? 0) + performance.now() - start);
}

export function timed<T>(kernelName: string, run: () => T): T {
  Recording.current?.abandon(`runs ${kernelName} in JavaScript`);
  if (!clock) return run();
  const start = performance.now();
  try {
    return run();
  } finally {
    charge(kernelName, start);
  }
}

/** These draw their values in JavaScript and call no kernel, so only their scopes in the engine show them. */
const DRAWS = new Map(
  ['randomUniform', 'randomNormal', 'truncatedNormal', 'randomGamma'].map((name) => [
    name + tf.OP_SCOPE_SUFFIX,
    `tf.${name}`,
  ]),
);

export function timeDraws(): void {
  const engine = tf.engine();
  const [startScope, endScope] = [engine.startScope.bind(engine), engine.endScope.bind(engine)];
  let draw: { name: string; start: number } | undefined;
  engine.startScope = (scope = '') => {
    const name = clock && DRAWS.get(scope);
    if (name) draw = { name, start: performance.now() };
    startScope(scope);
  };
  engine.endScope = (result) => {
    if (draw) charge(draw.name, draw.start);
    draw = undefined;
    endScope(result);
  };
}

/** Adds the milliseconds that `work` spends in each such kernel to `times`. */
export function timingScript<T>(times: Map<string, number>, work: () => T): T {
  const outer = clock;
  clock = times;
  try {
    return work();
  } finally {
    clock = outer;
  }
}
