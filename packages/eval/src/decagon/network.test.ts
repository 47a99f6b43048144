// From a graph's edges to the network's gradients, against PyTorch on dense adjacencies.
import { readFileSync } from 'node:fs';
import { randomFor } from '@millrace/core';
import { edgeGroups } from '@millrace/features';
import { Decagon, loadWeights } from '@millrace/models';
import { useDevice } from '@millrace/tensor';
import * as tf from '@tensorflow/tfjs';
import { describe, expect, test } from 'vitest';

const pytorch = JSON.parse(
  readFileSync(new URL('../../fixtures/decagon-network.json', import.meta.url), 'utf8'),
);

const typed = (lists) =>
  Object.fromEntries(
    Object.entries(lists).map(([key, list]) => [key, key === 'names' ? list : Int32Array.from(list)]),
  );
const graph = {
  types: pytorch.types.map((type) => ({ ...type, features: type.features && typed(type.features) })),
  families: pytorch.families.map((family) => ({ ...family, decoder: 'dedicom', target: true })),
  relations: pytorch.relations,
  edges: { train: pytorch.edges.map(typed), val: [], test: [] },
};
const batch = typed(pytorch.batch);
const create = (config, seed) => new Decagon(graph, edgeGroups(graph), config, seed);
const near = (values) => Array.from(values, (value) => expect.closeTo(value, 4));

function restored({ config, weights }, more = {}) {
  const model = create({ ...config, dropout: 0, ...more });
  const arrays = Object.entries(weights).map(([name, { shape, values }]) => [
    name,
    { shape, values: Float32Array.from(values) },
  ]);
  loadWeights(model.parameters, new Map(arrays), 'The fixture');
  return model;
}

describe.each(['portable', 'native'])('%s kernels', (kernels) => {
  test.each(pytorch.cases)("give PyTorch's logits, loss and gradients for $config", async (expected) => {
    expect((await useDevice({ kernels })).kernels).toBe(kernels);
    const before = tf.memory().numTensors;
    const model = restored(expected);
    const typedEnd = ({ nodes, corrections }) => ({
      nodes: Int32Array.from(nodes),
      corrections: Float32Array.from(corrections),
    });
    const candidates = expected.candidates?.map(({ rows, columns }) => ({
      rows: typedEnd(rows),
      columns: typedEnd(columns),
    }));
    tf.tidy(() => {
      expect([...model.logits(model.embed(), batch).dataSync()]).toEqual(near(expected.logits.values));
      const { value, grads } = tf.variableGrads(
        () => model.score({ ...batch, candidates }, { training: true }).loss,
        [...model.parameters.values()],
      );
      expect(value.dataSync()[0]).toBeCloseTo(expected.loss, 5);
      for (const [name, variable] of model.parameters)
        expect([...grads[variable.name].dataSync()], name).toEqual(near(expected.gradients[name].values));
    });
    model.dispose();
    expect(tf.memory().numTensors).toBe(before);
  });

  test.each(pytorch.cases)(
    'score a node against all others as they score each pair, for $config',
    async (expected) => {
      await useDevice({ kernels });
      const model = restored(expected);
      const embeddings = model.embed();
      batch.relations.forEach((relation, i) => {
        if (i % 6 > 0 && batch.rows[i] !== batch.columns[i]) return;
        const [row, column] = [batch.rows[i], batch.columns[i]];
        const found = [
          model.logitsWithAll(embeddings, relation, Int32Array.of(0, row), 'rows').arraySync()[1][column],
          model.logitsWithAll(embeddings, relation, Int32Array.of(column), 'columns').arraySync()[0][row],
        ];
        expect(found).toEqual(near([0, 1].map(() => expected.logits.values[i])));
      });
    },
  );
});

test.each(['inner_product', 'distmult', 'bilinear', 'dedicom'])(
  'an undirected pair has one %s score',
  (aa) => {
    const model = create({ decoders: { aa } });
    const [ends, others] = [Int32Array.of(1, 2, 4), Int32Array.of(3, 0, 1)];
    const logits = (relation, rows, columns) =>
      model.logits(model.embed(), { relations: new Int32Array(3).fill(relation), rows, columns }).arraySync();
    expect(logits(1, ends, others)).toEqual(logits(1, others, ends));
    expect(logits(3, ends, others)).not.toEqual(logits(3, others, ends));
  },
);

test("the caller's loss gets raw logits and their targets", () => {
  const [expected] = pytorch.cases;
  const model = restored(expected, {
    loss: (logits, targets) => tf.losses.sigmoidCrossEntropy(targets, logits),
  });
  const variable = model.parameters.get('layers.0.aa.forward.weight');
  const { value, grads } = tf.variableGrads(() => model.score(batch).loss, [variable]);
  expect(value.dataSync()[0]).toBeCloseTo(expected.loss, 5);
  expect([...grads[variable.name].dataSync()]).toEqual(
    near(expected.gradients['layers.0.aa.forward.weight'].values),
  );
});

test('dropout follows the step, applies in training only, and lets gradients through', () => {
  const model = create({ dropout: 0.3 });
  const lossAt = (step, training) => model.score(batch, { training, random: () => randomFor(step) }).loss;
  const [first, again, second, ...unmasked] = [
    [1, true],
    [1, true],
    [2, true],
    [1, false],
    [2, false],
  ].map((args) => lossAt(...args).arraySync());
  expect([first, unmasked[0]]).toEqual([again, unmasked[1]]);
  expect(new Set([first, second, unmasked[0]]).size).toBe(3);
  const variable = model.parameters.get('layers.0.aa.forward.weight');
  expect(
    tf
      .variableGrads(() => lossAt(1, true), [variable])
      .grads[variable.name].abs()
      .max()
      .arraySync(),
  ).toBeGreaterThan(0);
});

test("weights start within Glorot's bounds, and only those that a scored family needs exist", () => {
  const { parameters } = create({ families: ['bb'], widths: [64] });
  const largest = Object.fromEntries(
    [...parameters].map(([name, weights]) => [name, weights.abs().max().arraySync()]),
  );
  const bound = (fans) =>
    expect.toSatisfy((value) => value < Math.sqrt(6 / fans) && value > 0.95 * Math.sqrt(6 / fans));
  expect(largest).toEqual({
    'layers.0.ab.backward.weight': bound(5 + 64),
    'layers.0.bb.forward.weight': bound(5 + 64),
    'layers.0.ba.forward.weight': bound(5 + 64),
    'decoders.bb.diagonals': bound(64 + 1),
    'decoders.bb.matrices': bound(64 + 64),
  });
});

describe('the degree prior', () => {
  // A star around node 0, among four nodes: the degrees are 3, 1, 1 and 1.
  const star = {
    types: [{ name: 'a', ids: [...'wxyz'] }],
    families: [{ name: 'aa', rowType: 0, columnType: 0, symmetric: true, decoder: 'distmult', target: true }],
    relations: [{ name: 'r', family: 0, backward: false }],
    edges: { train: [typed({ rows: [0, 0, 0], columns: [1, 2, 3] })], val: [], test: [] },
  };
  const links = typed({ relations: [0, 0], rows: [0, 1], columns: [1, 2] });
  const expected = (...products) => products.map((product) => Math.log(product / 2 ** 2));
  function priorAlone() {
    const model = new Decagon(star, edgeGroups(star), { degreePrior: true, dropout: 0 });
    const diagonals = model.parameters.get('decoders.aa.diagonals');
    diagonals.assign(tf.zerosLike(diagonals));
    return model;
  }

  test('adds the log of the smoothed degrees over their means', () => {
    const model = priorAlone();
    expect(model.logits(model.embed(), links).arraySync()).toEqual(near(expected(3.5 * 1.5, 1.5 * 1.5)));
    const [withAll] = model.logitsWithAll(model.embed(), 0, Int32Array.of(1), 'columns').arraySync();
    expect(withAll).toEqual(near(expected(3.5 * 1.5, 1.5 * 1.5, 1.5 * 1.5, 1.5 * 1.5)));
  });

  test('does not count a training edge towards its own score, or its negative', () => {
    const [edge, negative] = expected(2.5 * 0.5, 0.5 * 1.5);
    const loss = (Math.log1p(Math.exp(-edge)) + Math.log1p(Math.exp(negative))) / 2;
    expect(priorAlone().score(links, { training: true }).loss.arraySync()).toBeCloseTo(loss, 5);
  });
});

test.each([
  [{ decoders: { bb: 'distmult' } }, /model\.decoders\.bb cannot be distmult: the family is directed/],
  [{ families: ['zz'] }, /family zz, but this graph's are aa, ab/],
  [{ widths: [] }, /needs a model\.embedding_width/],
  [{ widths: [], embeddingWidth: 4, features: true }, /model\.features is for the convolution/],
  [{ widths: [3], decoders: { bb: 'complex' } }, /even width, and these are 3 wide/],
  [{ loss: 'softmax', statistics: ['degrees'] }, /model\.statistics cannot be used with the softmax/],
  [{ widths: [9000, 9000] }, /the limit is 200 million/],
])('refuses %j', (config, message) => expect(() => create(config)).toThrow(message));

test('refuses links that are out of order, or of a family that is not scored', () => {
  const model = create({ families: ['aa', 'bb'] });
  for (const relations of [[3, 0], [0, 3, 0, 3], [2]]) {
    const nodes = new Int32Array(relations.length);
    expect(() =>
      model.logits(model.embed(), { relations: Int32Array.from(relations), rows: nodes, columns: nodes }),
    ).toThrow(RangeError);
  }
});
