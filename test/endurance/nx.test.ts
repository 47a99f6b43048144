import { join } from 'node:path';
import {
  endless,
  entriesOf,
  logOf,
  NX,
  ROOT,
  savedSteps,
  simulatedShards,
  start,
  until,
} from '#support/command.js';
import { longTest } from '#support/long.js';
import { nxInNewFolder } from '#support/nx.js';
import { folderOf, scratch } from '#support/scratch.js';
import { simulatedVisits } from '#support/visits.js';
import { beforeAll, expect, test } from 'vitest';

let data;
beforeAll(async () => void ({ data } = await simulatedShards(scratch(), 200)));

async function expectTargetsToRun(model) {
  const { nx } = nxInNewFolder();
  const training = await nx(`train:${model}`);
  expect(training).toContain('built-in sample');
  expect(training).not.toContain('Warning');
  const lossesIn = (text) => /^loss +(\S+) +(\S+)/m.exec(text).slice(1).map(Number);
  const [last, baseline] = lossesIn(training);
  // Training ends with the last weights' scores, and eval takes the best checkpoint.
  expect(lossesIn(await nx(`eval:${model}`, '--last'))).toEqual([last, baseline]);
  expect(lossesIn(await nx(`eval:${model}`))[0]).toBeLessThan(baseline);
}

const TITLE = 'with no arguments, the targets train %s past its baseline, and score that run';
test.each(['grp'])(TITLE, expectTargetsToRun);
longTest.each(['llama', 'decagon', 'embedding', 'classifier'])(TITLE, expectTargetsToRun);

test("the targets take a user's module", async () => {
  const [{ cwd, nx }, recipe] = [nxInNewFolder(), join(ROOT, 'examples', 'event-logs.js')];
  folderOf({ 'visits.jsonl': simulatedVisits(200) }, cwd);
  await nx('ingest:convert', recipe, 'visits.jsonl');
  const [loss] = /^loss .*\d/m.exec(await nx('cli:millrace', 'train', recipe, '--steps', 5));
  expect(await nx('cli:millrace', 'eval', '--model', recipe)).toContain(loss);
});

test.each([
  ['SIGINT', 'group'],
  ['SIGTERM', 'nx'],
  ['SIGKILL', 'nx'],
])('under Nx, %s to the %s process saves', async (signal, target) => {
  const out = scratch();
  const { child, ended } = start(['train:grp', ...endless(data, out)], {
    command: NX,
    cwd: ROOT,
    detached: true,
  });
  await until(() => logOf(out).length > 3);
  process.kill(target === 'group' ? -child.pid : child.pid, signal);
  await ended;
  await until(() => entriesOf(join(out, '.lock')).length === 0);
  expect(savedSteps(out).at(-1)).toBe(logOf(out).length);
});
