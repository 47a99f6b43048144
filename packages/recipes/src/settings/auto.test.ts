import { DEFAULT_NETWORKS } from '@millrace/models/internal';
import { expect, test } from 'vitest';
import * as classifier from '../classifier/settings.js';
import * as llama from '../llama/settings.js';
import { Layers } from './layers.js';

function given(defaults, schema, settings) {
  const layers = new Layers(defaults, [], [{ origin: 'the test', settings }]);
  return [layers.parse(schema), (key) => layers.isAuto(key)];
}

const ADAMW = { name: 'adamw', lr: 1e-3, momentum: 0, nesterov: false };

test.each([
  [{}, { name: 'muon', lr: 3e-3, momentum: 0.95, nesterov: true }],
  [
    { 'optimizer.nesterov': false, 'optimizer.lr': 0.1 },
    { name: 'muon', lr: 0.1, nesterov: false },
  ],
  [{ 'optimizer.name': 'adamw' }, ADAMW],
  [{ 'model.dim': 512 }, ADAMW],
  [{ 'model.dim': 512, 'train.accumulate': 2 }, { name: 'muon' }],
  ...Object.values(llama.LLAMA_PRESETS).map((preset) => [preset, { name: 'adamw' }]),
])("a Llama's optimiser follows from its settings (%#)", (settings, expected) => {
  const [parsed, isAuto] = given(llama.LLAMA_DEFAULTS, llama.llamaSchema, settings);
  const config = { ...llama.NEW_NETWORK, ...parsed.model };
  const network = { config, window: config.max_seq_len };
  expect(llama.resolveAuto(parsed, network, 1000, isAuto).optimizer).toMatchObject(expected);
});

test.each([
  ['cnn', 54_000, {}, 'muon', 7],
  ['cnn', 54_000, { 'optimizer.name': 'adamw' }, 'adamw', 10],
  ['cnn', 54_000, { 'train.batch_size': 16 }, 'adamw', 10],
  ['cnn', 320, {}, 'adamw', 40],
  ['mlp', 54_000, {}, 'adamw', 10],
])('the %s on %i rows with %j takes %s for %i epochs', (network, rows, settings, name, epochs) => {
  const [parsed, isAuto] = given(classifier.CLASSIFIER_DEFAULTS, classifier.classifierSchema, settings);
  const resolved = classifier.resolveAuto(parsed, DEFAULT_NETWORKS[network], rows, isAuto).settings;
  expect(resolved).toMatchObject({ optimizer: { name }, train: { epochs } });
});
