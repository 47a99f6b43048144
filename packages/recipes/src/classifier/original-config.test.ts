import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { Layers } from '../settings/layers.js';
import { epochLine } from './epoch-line.js';
import { readOriginalConfig } from './original-config.js';
import { CLASSIFIER_DEFAULTS, classifierSchema, resolveAuto } from './settings.js';

/** The settings of a run on 150 rows. */
function settingsOf(yaml) {
  const original = readOriginalConfig(parse(yaml), 'a.yaml');
  const [recipe, own] = [original.defaults, original.settings].map((settings) => ({
    origin: 'a.yaml',
    settings,
  }));
  const layers = new Layers(CLASSIFIER_DEFAULTS, [recipe], [own]);
  const network = { channels: [], kernelSize: 3, hidden: [8], dropout: 0 };
  return {
    ...original,
    ...resolveAuto(layers.parse(classifierSchema), network, 150, (key) => layers.isAuto(key)).settings,
  };
}

test("the original's keys keep their meaning, ours may stand beside them, and the rest are listed", () => {
  const settings = settingsOf(`
workspace: ./finetune
dataset: funsd
seed: 7
model: { backbone: bros-base, n_classes: 13, hidden: [8] }
train:
  batch_size: 16
  num_samples_per_epoch: 999
  max_epochs: 3
  val_interval: 2
  checkpoint_every: 5
  strategy: { type: ddp }
  clip_gradient_algorithm: value
  clip_gradient_value: 0.5
  optimizer:
    method: SGD
    params: { lr: 5e-2, momentum: 0.9, nesterov: true, foreach: false }
    lr_schedule: { method: step, params: { warmup_steps: 2, milestones: [4, 7], gamma: 0.5 } }
`);
  expect(settings).toMatchObject({
    run: './finetune',
    seed: 7,
    train: {
      batch_size: 16,
      epochs: 3,
      val_every: 20,
      checkpoint_every: 5,
      clip_value: 0.5,
      clip_norm: undefined,
    },
    optimizer: { name: 'sgd', lr: 0.05, momentum: 0.9, nesterov: true, weight_decay: undefined },
    schedule: { name: 'step', warmup_steps: 2, milestones: [4, 7], gamma: 0.5 },
    ignored: [
      'dataset',
      'model.backbone',
      'model.n_classes',
      'train.num_samples_per_epoch',
      'train.strategy.type',
      'train.optimizer.params.foreach',
    ],
  });
});

test.each([
  ['use_fp16: false', 'float32'],
  ['use_fp16: true', 'auto'],
  ['use_fp16: false, precision: bf16', 'bf16'],
])('%s gives the precision %s', (keys, precision) => {
  expect(settingsOf(`train: { max_epochs: 1, ${keys} }`)).toMatchObject({
    train: { precision },
    ignored: [],
  });
});

test("what a file leaves out has the original's default, not ours", () => {
  expect(settingsOf('train: { optimizer: { method: adamw } }')).toMatchObject({
    seed: 1,
    train: { batch_size: 4, epochs: 100, clip_norm: 1 },
    optimizer: { lr: 5e-5, weight_decay: undefined, decay: 'all' },
    schedule: { name: 'linear', warmup_steps: 0 },
  });
});

test('a null schedule is constant and has no warm-up', () => {
  const settings = settingsOf(
    'train: { optimizer: { lr_schedule: { method: null, params: { warmup_steps: 9 } } } }',
  );
  expect(settings.schedule).toMatchObject({ name: 'constant', warmup_steps: 0 });
  expect(settings.ignored).toEqual(['train.optimizer.lr_schedule.params.warmup_steps']);
});

test('a file in our own layout is not taken for one', () => {
  expect(
    readOriginalConfig({ train: { batch_size: 8, epochs: 2 }, optimizer: { lr: 1 } }, 'a.yaml'),
  ).toBeUndefined();
});

test.each([
  ['{ method: RMSprop }', /a.yaml: train.optimizer.method cannot be "rmsprop"/],
  ['{ lr_schedule: { method: Cosine } }', /lr_schedule.method cannot be "Cosine"/],
  ['{ method: adam, params: { momentum: 0.9 } }', /params.momentum is not an option of adam/],
  ['{ lr_schedule: { params: { training_steps: 9 } } }', /training_steps cannot be set/],
  ['{ params: { lr: fast } }', /a.yaml: optimizer.lr cannot be "fast"/],
  ['{ metod: sgd }', /Did you mean train.optimizer.method/],
  ['{ lr: 0.1 }', /train.optimizer.lr is not a setting/],
])('the optimizer %s is refused', (optimizer, message) => {
  expect(() => settingsOf(`train: { optimizer: ${optimizer} }`)).toThrow(message);
});

test("the epoch line is the original's, with Python's numbers", () => {
  expect(epochLine(0, 100, 12.345671, 5e-5, 3.24)).toBe(
    'TRAIN [epoch: 0/100] || train_loss: 12.34567 || lr: 5e-05 || time: 3.2 secs.',
  );
  expect(epochLine(1, 2, 2, 1.234567e-10, 0)).toBe(
    'TRAIN [epoch: 1/2] || train_loss: 2.0 || lr: 1.2346e-10 || time: 0.0 secs.',
  );
});
