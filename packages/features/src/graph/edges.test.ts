import { firstValueFrom, toArray } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { edgeBatches, edgeBatchesPerEpoch } from './edge-batches.js';
import { edgeGroups } from './edge-groups.js';
import { fixedNegatives } from './negatives.js';
import { RelationIndex } from './relation-index.js';

const edgesOf = (pairs = []) => ({
  rows: Int32Array.from(pairs, ([row]) => row),
  columns: Int32Array.from(pairs, ([, column]) => column),
});
const pairsWhere = (rows, columns, holds) =>
  Array.from({ length: rows * columns }, (_, i) => [Math.floor(i / columns), i % columns]).filter((pair) =>
    holds(...pair),
  );

/** A family is [row type, column type, symmetric, ...relations], and a relation has pairs by split. */
function graphOf(sizes, ...families) {
  const relations = families.flatMap(([, , , ...own], family) =>
    own.map((relation) => ({ backward: false, ...relation, family })),
  );
  return {
    types: sizes.map((size, type) => ({
      name: `t${type}`,
      ids: Array.from({ length: size }, (_, i) => `${i}`),
    })),
    families: families.map(([rowType, columnType, symmetric], i) => ({
      name: `f${i}`,
      rowType,
      columnType,
      symmetric,
    })),
    relations,
    edges: Object.fromEntries(
      ['train', 'val', 'test'].map((split) => [split, relations.map((relation) => edgesOf(relation[split]))]),
    ),
  };
}

const batchesOf = (graph, options) => firstValueFrom(edgeBatches(graph, options).pipe(toArray()));
/** "relation row column" for the edges (0) or the negatives (1). */
const listed = (batches, parity) =>
  batches.flatMap(({ relations, rows, columns }) =>
    [...relations].flatMap((r, i) => (i % 2 === parity ? `${r} ${rows[i]} ${columns[i]}` : [])),
  );
const trainingEdges = (graph) =>
  graph.relations.flatMap(({ train }, r) => train.map(([row, column]) => `${r} ${row} ${column}`));

// A small family before a large one, a relation smaller than a batch, and a backward relation.
const mixed = graphOf(
  [30, 12],
  [
    1,
    1,
    false,
    {
      train: [
        [0, 1],
        [3, 3],
        [5, 2],
      ],
    },
  ],
  [0, 0, true, { train: pairsWhere(30, 30, (a, b) => a < b && (a * b) % 4 === 1) }, { train: [[2, 9]] }],
  [
    0,
    1,
    false,
    { train: pairsWhere(30, 12, (a, b) => (a + b) % 3 === 0) },
    {
      train: [
        [29, 0],
        [29, 11],
      ],
      backward: true,
    },
  ],
);

describe('edge batches', () => {
  test.each([2, 15, 100, 10_000])('of %i hold every edge once an epoch, and end', async (batchSize) => {
    const batches = await batchesOf(mixed, { batchSize });
    expect(listed(batches, 0).sort()).toEqual(trainingEdges(mixed).sort());
    expect(batches).toHaveLength(edgeBatchesPerEpoch(mixed, { batchSize }));
    const sizes = batches.map(({ samples }) => samples);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(Math.min(batchSize, Math.min(...sizes) + 2));
    expect(batches.map(({ next }) => next.position === 0).indexOf(true)).toBe(batches.length - 1);
  });

  test('come in order when asked, and mix the families to the end when not', async () => {
    expect(listed(await batchesOf(mixed, { batchSize: 20, shuffle: false }), 0)).toEqual(
      trainingEdges(mixed),
    );
    const last = (await batchesOf(mixed, { batchSize: 60 })).at(-1);
    expect([...last.relations]).toEqual(expect.arrayContaining([1, 3]));
  });

  test('keep to the chosen families', async () => {
    expect(listed(await batchesOf(mixed, { batchSize: 9, families: ['f0'] }), 0)).toEqual([
      '0 0 1',
      '0 3 3',
      '0 5 2',
    ]);
  });

  test('go on from any cursor as they would have', async () => {
    const options = { batchSize: 70, seed: 3, epochs: 2 };
    const whole = await batchesOf(mixed, options);
    for (const [i, { next }] of whole.entries())
      expect(await batchesOf(mixed, { ...options, from: next })).toEqual(whole.slice(i + 1));
  });

  test('give an edge a new negative each epoch and seed, but the same one at any batch size', async () => {
    const negatives = async (options) =>
      listed(await batchesOf(mixed, { batchSize: 50, shuffle: false, ...options }), 1);
    const first = await negatives({});
    expect(await negatives({ batchSize: 8 })).toEqual(first);
    for (const options of [{ seed: 1 }, { from: { epoch: 1, position: 0 }, epochs: 2 }])
      expect((await negatives(options)).filter((pair, i) => pair === first[i]).length).toBeLessThan(
        0.1 * first.length,
      );
  });

  test('need room for an edge and its negative', () => {
    expect(() => edgeBatches(mixed, { batchSize: 0 })).toThrow(RangeError);
  });
});

describe('training negatives', () => {
  test.each(['uniform', 'degree', 'mixed'])(
    'of kind %s are never training edges, in either direction',
    async (negatives) => {
      const edges = new Set(trainingEdges(mixed));
      const drawn = listed(await batchesOf(mixed, { batchSize: 500, negatives, epochs: 20 }), 1);
      const isEdge = (link) => {
        const [r, row, column] = link.split(' ');
        return (
          edges.has(link) ||
          (['1', '2'].includes(r) && (row === column || edges.has(`${r} ${column} ${row}`)))
        );
      };
      expect(drawn.filter(isEdge)).toEqual([]);
    },
  );

  test("follow the relation's own training degrees to the power 0.75", async () => {
    // Row 0 has column 0 alone. Column 1 has 16 training edges, column 2 one, and column 3 held-out ones only.
    const train = [[0, 0], ...pairsWhere(17, 2, (row, column) => row > 0 && column === 1), [17, 2]];
    const other = { train: pairsWhere(18, 5, (_, column) => column === 4) };
    const graph = graphOf(
      [18, 5],
      [0, 1, true, other, { train, test: pairsWhere(18, 4, (_, column) => column === 3) }],
    );
    const batches = await batchesOf(graph, { batchSize: 99, negatives: 'degree', epochs: 1500 });
    const negatives = listed(batches, 1);
    const ofFirst = listed(batches, 0).flatMap((edge, i) =>
      edge === '1 0 0' && negatives[i].startsWith('1 0 ') ? negatives[i] : [],
    );
    expect(new Set(ofFirst)).toEqual(new Set(['1 0 1', '1 0 2']));
    expect(ofFirst.filter((link) => link === '1 0 1').length / ofFirst.length).toBeCloseTo(8 / 9, 1.3);
  });

  test('are found when one column has all the edges, and a full relation is left out', async () => {
    const [oneColumn, full] = [(_, column) => column === 0, () => true].map((holds) => ({
      train: pairsWhere(4, 3, holds),
    }));
    const drawn = listed(
      await batchesOf(graphOf([4, 3], [0, 1, true, oneColumn, full]), { batchSize: 99, negatives: 'degree' }),
      1,
    );
    expect(drawn).toEqual(Array(4).fill(expect.stringMatching(/^0 \d [12]$/)));
  });
});

describe('fixed negatives', () => {
  const where = (rest) => pairsWhere(40, 40, (a, b) => a < b && b < 30 && rest.includes((a * 7 + b * b) % 9));
  const relation = { train: where([0, 1, 2]), val: where([3]), test: where([4]) };
  const graph = graphOf([40], [0, 0, true, relation]);
  const draw = (split, from = graph) =>
    fixedNegatives(new RelationIndex(from, 0, ['train', 'val', 'test']), from.edges[split][0], 0, split);
  const keys = ({ rows, columns }) =>
    [...rows].map((row, i) => `${Math.min(row, columns[i])},${Math.max(row, columns[i])}`);

  test('are as many as the edges, repeat, and are never known edges or self-pairs', () => {
    const forbidden = new Set(
      [...Object.values(relation).flat(), ...pairsWhere(40, 40, (a, b) => a === b)].map(String),
    );
    for (const split of ['train', 'val', 'test']) {
      expect(draw(split)).toEqual(draw(split));
      for (const negatives of Object.values(draw(split)))
        expect(keys(negatives).filter((key) => !forbidden.has(key))).toHaveLength(relation[split].length);
    }
  });

  test('if uniform are all different, also between validation and testing', () => {
    const all = [...keys(draw('val').uniform), ...keys(draw('test').uniform)];
    expect(new Set(all).size).toBe(all.length);
  });

  test('if degree-matched keep either end, and draw the other among nodes with training edges', () => {
    const { rows, columns } = draw('test').degreeMatched;
    const kept = relation.test.map(([row, column], i) =>
      rows[i] === row ? 'row' : columns[i] === column && 'column',
    );
    expect(new Set(kept)).toEqual(new Set(['row', 'column']));
    expect(Math.max(...rows, ...columns)).toBeLessThan(30);
  });

  test('are fewer where there are none to find', () => {
    const { uniform, degreeMatched } = draw(
      'val',
      graphOf(
        [3],
        [
          0,
          0,
          true,
          {
            train: [
              [0, 1],
              [0, 2],
            ],
            val: [[1, 2]],
          },
        ],
      ),
    );
    expect([keys(uniform), keys(degreeMatched)]).toEqual([[], []]);
  });
});

test('adjacencies are normalised, have loops within one type only, and leave isolated nodes at zero', () => {
  const graph = graphOf(
    [3, 3],
    [0, 0, true, { train: [[0, 1]], test: [[1, 2]] }],
    [
      0,
      1,
      true,
      {
        train: [
          [0, 0],
          [0, 1],
        ],
      },
    ],
  );
  const dense = ({ name, byTarget: { offsets, columns }, targetScales, sourceScales }) => [
    name,
    pairsWhere(3, 3, () => true).map(
      ([t, s]) =>
        Number(columns.subarray(offsets[t], offsets[t + 1]).includes(s)) * targetScales[t] * sourceScales[s],
    ),
  ];
  const [half, root] = [expect.closeTo(0.5, 6), expect.closeTo(Math.SQRT1_2, 6)];
  expect(edgeGroups(graph).map(dense)).toEqual([
    ['f0.forward', [half, half, 0, half, half, 0, 0, 0, 1]],
    ['f1.forward', [root, root, 0, 0, 0, 0, 0, 0, 0]],
    ['f1.backward', [root, 0, 0, root, 0, 0, 0, 0, 0]],
  ]);
});

describe('candidates', () => {
  // Row 0 starts a quarter of the edges.
  const train = pairsWhere(200, 200, (row, column) =>
    row === 0 ? column < 60 : column === row && row <= 180,
  );
  const graph = graphOf([200], [0, 0, false, { train, val: [[190, 191]], test: [[192, 193]] }]);
  const options = { batchSize: 16, candidates: 10 };

  test("hold a batch's own ends, and corrections that make up for how rarely each is there", async () => {
    const batches = await batchesOf(graph, { ...options, epochs: 40 });
    const weights = new Float64Array(200);
    for (const { rows, candidates } of batches) {
      const { nodes, corrections } = candidates[0].rows;
      expect(rows.every((row, i) => i % 2 === 1 || nodes.includes(row))).toBe(true);
      nodes.forEach((node, i) => (weights[node] += Math.exp(corrections[i]) / batches.length));
    }
    const mean = (from, to) => weights.subarray(from, to).reduce((a, b) => a + b) / (to - from);
    expect([mean(0, 1), mean(1, 181), mean(181, 200)]).toEqual(Array(3).fill(expect.closeTo(1, 1)));
  });

  test('are the same from a cursor, and whatever is held out', async () => {
    const batches = await batchesOf(graph, options);
    const other = graphOf([200], [0, 0, false, { train, val: [[3, 4]], test: [[5, 6]] }]);
    expect(await batchesOf(other, { ...options, from: batches[2].next })).toEqual(batches.slice(3));
  });

  test('are all the nodes where those are few', async () => {
    const [{ candidates }] = await batchesOf(graph, { ...options, candidates: 150 });
    const all = { nodes: new Int32Array(200).map((_, node) => node), corrections: new Float32Array(200) };
    expect(candidates).toEqual([{ rows: all, columns: all }]);
  });
});
