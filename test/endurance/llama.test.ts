import { test } from 'vitest';
import { set } from '../support/command.js';
import { SMALL_LLAMA, storyShards } from '../support/llama.js';
import { expectToSurviveKills } from '../support/survives-kills.js';

test('a Llama with dropout and accumulation survives kills', async () => {
  const settings = set({ 'model.dropout': 0.1, 'train.accumulate': 2 });
  await expectToSurviveKills(['llama', '--data', await storyShards(), ...SMALL_LLAMA, ...settings], 10);
});

test('a Llama in bf16, with heads wide enough for it, survives kills', async () => {
  const settings = set({ 'model.dim': 64, 'model.n_heads': 2, 'train.precision': 'bf16' });
  await expectToSurviveKills(['llama', '--data', await storyShards(), ...SMALL_LLAMA, ...settings], 4);
});
