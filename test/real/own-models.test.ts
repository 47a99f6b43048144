// A network in plain tf.layers, on real images.
import { openShards } from '@millrace/core';
import { labelledDataset } from '@millrace/features';
import { convertImages } from '@millrace/ingest';
import { meanScores } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import { train } from '@millrace/train';
import { longTest } from '#support/long.js';
import { scratch } from '#support/scratch.js';
import { lastValueFrom } from 'rxjs';
import { describe, expect } from 'vitest';
import { NETWORKS } from '../../tools/dist/own/networks.js';
import { modelOf } from '../../tools/dist/own/training.js';

const fashion = process.env.MILLRACE_FASHION;

describe.skipIf(!fashion)('on Fashion-MNIST', () => {
  longTest('the small ResNet passes 90% of the test images', { timeout: 1_800_000 }, async () => {
    const out = scratch();
    await lastValueFrom(convertImages({ inputs: [fashion], out }));
    await useDevice({ threads: 1 });
    const shards = await openShards(out);
    const [data, held] = ['train', 'test'].map((split) => labelledDataset(shards, split, { batchSize: 64 }));
    const model = modelOf('resnet', NETWORKS['own-resnet'].make());
    const settings = {
      train: { epochs: 4 },
      optimizer: { name: 'muon', lr: 0.01 },
      schedule: { name: 'linear', warmup_steps: 100 },
    };
    await lastValueFrom(train({ model, data, out: scratch(), settings }));
    const { accuracy } = await meanScores(model, held);
    expect(accuracy).toBeGreaterThan(0.9);
  });
});
