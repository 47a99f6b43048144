// Real games and PyTorch's figures for them, from the folder that MILLRACE_DATA names.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { labelOf, openShards, toPull } from '@millrace/core';
import { gameBatches } from '@millrace/features';
import { readGames } from '@millrace/ingest';
import { Grp, readWeightsFile } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { train } from '@millrace/train';
import * as tf from '@tensorflow/tfjs';
import { concat, firstValueFrom, lastValueFrom, of, repeat, toArray } from 'rxjs';
import { beforeAll, describe, expect, test } from 'vitest';
import { json } from '../support/command.js';
import { scratch } from '../support/scratch.js';

const { MILLRACE_DATA, MILLRACE_TENHOU_LOGS } = process.env;
if (!MILLRACE_DATA) console.warn('MILLRACE_DATA is not set, so the tests on real games are skipped.');

describe.skipIf(!MILLRACE_DATA)('real games', () => {
  const inData = (name) => join(MILLRACE_DATA, 'mahjong', name);
  const [unpacked, data] = [scratch(), scratch()];
  let expected;
  beforeAll(async () => {
    const archive = inData('scoreboards.tar.gz');
    execFileSync('tar', ['-xzf', archive, '-C', unpacked]);
    expected = JSON.parse(readFileSync(inData('grp.expected.json'), 'utf8'));
    await json([
      'convert',
      'games',
      `${archive}/train`,
      '--val',
      join(unpacked, 'val'),
      '--out',
      data,
      '--strict',
    ]);
  });

  test('every scoreboard converts to its rounds, final scores and ranks', async () => {
    const out = scratch();
    expect((await json(['convert', 'games', inData('scoreboards.tar.gz'), '--out', out])).skipped).toEqual({
      unrelated: 1,
    });
    const rows = new Map();
    for (const group of (await openShards(out)).split('all').rowGroups) {
      for (const { source, ...row } of JSON.parse(JSON.stringify((await group.read()).toArray()))) {
        rows.set(source.split('.tar.gz/')[1], { ...row, label: labelOf(row.rank_by_player) });
      }
    }
    const lines = readFileSync(join(unpacked, 'expected.jsonl'), 'utf8').trim().split('\n');
    expect([rows.size, lines.length]).toEqual([4085, 4085]);
    for (const { file, ...row } of lines.map((line) => JSON.parse(line)))
      expect(rows.get(file), file).toEqual(row);
  });

  test("bots' full logs give their stated results", async () => {
    const lines = [];
    for await (const game of toPull(readGames([inData('bot-games/*.gz')]))) {
      const { rounds, finalScores, rankByPlayer, reason } = game;
      const result =
        rounds &&
        `${rounds.length} rounds, final scores [${finalScores.join(', ')}], rank_by_player [${rankByPlayer.join(', ')}], label ${labelOf(rankByPlayer)}`;
      lines.push(
        `${basename(game.source)}: ${reason === 'truncated' ? 'no result; to be rejected as incomplete' : result}`,
      );
    }
    expect(lines).toEqual(readFileSync(inData('bot-games/expected.txt'), 'utf8').trim().split('\n').sort());
  });

  test('the defaults beat the baseline', async () => {
    const { val } = await json(['train', 'grp', '--data', data, '--out', scratch()]);
    expect(val.baseline.loss).toBeCloseTo(2.515, 3);
    expect(val.loss).toBeLessThanOrEqual(2.5);
  });

  const near = (value) => (Array.isArray(value) ? value.map(near) : expect.closeTo(value, 4));

  test("Mortal's checkpoint gives PyTorch's loss and rank probabilities", async () => {
    expect((await json(['eval', inData('grp.pth'), '--data', data])).loss).toEqual(near(expected.val_loss));
    const { games } = await json(['predict', inData('grp.pth'), join(unpacked, expected.file)]);
    expect(games[0].rank_probabilities).toEqual(near(expected.rank_probabilities));
  });

  test("Mortal's checkpoint gives PyTorch's gradient norms and ten AdamW steps", async () => {
    const { gradient_norms: norms, 'losses_over_10_fresh_adamw_steps_at_1e-3': losses } =
      expected.first_8_val_games;
    const all = await firstValueFrom(gameBatches((await openShards(data)).split('val'), { batchSize: 1000 }));
    const samples = all.offsets[8];
    const batch = {
      ...all,
      samples,
      offsets: all.offsets.slice(0, 9),
      values: all.values.slice(0, 7 * samples),
      labels: all.labels.slice(0, samples),
    };
    await useDevice();
    const model = Grp.from((await readWeightsFile(inData('grp.pth'))).weights);
    const { grads } = tf.variableGrads(() => model.score(batch).loss);
    expect(
      Object.keys(norms).map((name) => grads[model.parameters.get(name).name].norm().arraySync()),
    ).toEqual(near(Object.values(norms)));

    const job = {
      model,
      out: scratch(),
      data: { batchesPerEpoch: 10, batches: () => of(batch).pipe(repeat(10)) },
    };
    const events = await lastValueFrom(train({ ...job, settings: { train: { steps: 10 } } }).pipe(toArray()));
    expect(events.filter(({ type }) => type === 'step').map(({ loss }) => loss)).toEqual(near(losses));
  });
});

// Tenhou's logs may not be passed on, so this needs a folder of one's own, in plain XML or JSON.
test.skipIf(!MILLRACE_TENHOU_LOGS)(
  "Tenhou's logs give the final scores and places that they state",
  async () => {
    const games = concat(
      ...[3, 4].map((players) => readGames([MILLRACE_TENHOU_LOGS], { players, eastOnly: true })),
    );
    let checked = 0;
    for await (const game of toPull(games)) {
      if (['three-player', 'four-player'].includes(game.reason)) continue;
      const text = readFileSync(game.source, 'utf8');
      const [, hundreds, whole] = /owari="([^"]+)"|"sc":\s*\[([^\]]+)\]/.exec(text) ?? [];
      if (!hundreds && !whole) continue;
      const stated = (hundreds ?? whole).split(',').map(Number);
      const [scores, points] = [0, 1].map((member) =>
        game.finalScores.map((_, seat) => stated[2 * seat + member]),
      );
      expect(game).toMatchObject({
        finalScores: scores.map((score) => score * (hundreds ? 100 : 1)),
        rankByPlayer: points.map((own) => points.filter((other) => other > own).length),
      });
      checked++;
    }
    console.log(`${checked} Tenhou logs were checked.`);
    expect(checked).toBeGreaterThan(0);
  },
);
