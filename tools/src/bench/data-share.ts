// How much of its time the trainer spends without a batch, from V8's sampling profile of a run. Batches are made on
// the trainer's thread, so that is the time in making them, and the time in which it is idle.
import { readFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';

const DATA_CODE = /\/(features|core)\/dist\/|apache-arrow|parquet|^wasm:/;
/** core's stream plumbing carries the trainer's own events too, and its random streams serve the networks. */
const SHARED_CODE = /\/(pull|random|sum)\.js$/;

export function dataShareIn(profilePath: string): number {
  const {
    nodes,
    samples = [],
    timeDeltas = [],
  } = JSON.parse(readFileSync(profilePath, 'utf8')) as Profiler.Profile;
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const doing = new Map<number, 'step' | 'data' | undefined>();
  function visit({ id, callFrame, children = [] }: Profiler.ProfileNode, outer?: 'step' | 'data'): void {
    const { url, functionName } = callFrame;
    const isData = functionName === '(idle)' || (DATA_CODE.test(url) && !SHARED_CODE.test(url));
    doing.set(id, outer ?? (url.endsWith('/stepper.js') ? 'step' : isData ? 'data' : undefined));
    for (const child of children) visit(byId.get(child) as Profiler.ProfileNode, doing.get(id));
  }
  visit(nodes[0]);
  const isStep = (id: number): boolean => doing.get(id) === 'step';
  let [waiting, all] = [0, 0];
  for (let i = samples.findIndex(isStep) + 1, last = samples.findLastIndex(isStep); i <= last; i++) {
    all += timeDeltas[i];
    if (doing.get(samples[i]) === 'data') waiting += timeDeltas[i];
  }
  return waiting / all;
}
