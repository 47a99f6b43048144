// Edge tables as other tools write them: each is read rightly, or stops with the flag that settles it.
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { folderOf, scratch } from '#support/scratch.js';
import { openShards, readGraph } from '@millrace/core';
import { lastValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { convertGraph } from './convert.js';
import { readNamedPairs } from './pairs.js';

const ANIMALS = 'ant bee cat dog eel fox gnu hen ibis jay koi owl'.split(' ');
/** 36 pairs, none the mirror of another, in two relations. */
const TRIPLES = ANIMALS.flatMap((_, head) =>
  [1, 2, 5].map((step) => [head, (head + step) % 2, (head + step) % 12]),
);
const table = (header, line) =>
  [header, ...TRIPLES.map(([h, r, t], i) => line(h, r, t, i))].filter(Boolean).join('\n');
const named = (header, line) =>
  table(header, (h, r, t, i) => line(ANIMALS[h], ['eats', 'fears'][r], ANIMALS[t], i));
const NODES = `Id,Label\n${ANIMALS.map((name) => `${name},The ${name}`).join('\n')}`;

async function convert(files, options) {
  const [raw, out] = [folderOf(files), scratch()];
  const more = typeof options === 'function' ? options(raw) : options;
  const { manifest } = await lastValueFrom(
    convertGraph({ inputs: [raw], out, valShare: 0, testShare: 0, ...more }),
  );
  const graph = await readGraph(await openShards(out));
  const { nodes, notes } = manifest.about;
  const size = `${Object.entries(nodes)
    .map(([type, count]) => `${count} ${type}`)
    .join(', ')}, ${graph.relations.length} relations, ${manifest.rows.train} edges`;
  return { graph, size, notes: notes.join('\n').replaceAll(`${raw}/`, ''), skipped: manifest.skipped };
}

const [EDGES, KG] = [1, 2].map((relations) => `12 node, ${relations} relations, 36 edges`);

describe('without flags', () => {
  test.each([
    [
      'head, tail, relation',
      { 'g.txt': named('', (h, r, t) => `${h}\t${t}\t_${r}`) },
      KG,
      'no header; edges from column 1 to column 2, relations in column 3',
    ],
    [
      'relation, head, tail',
      { 'g.txt': named('', (h, r, t) => `${r} ${h} ${t}`) },
      KG,
      'from column 2 to column 3, relations in column 1',
    ],
    [
      'Neo4j',
      { 'g.csv': named(':START_ID,:END_ID,:TYPE', (h, r, t) => [h, t, r]) },
      KG,
      'from ":START_ID" to ":END_ID", relations in ":TYPE"',
    ],
    [
      "Neo4j's id spaces",
      { 'g.csv': table(':START_ID(A),:END_ID(B)', (h, _, t) => [h, t]) },
      '12 A, 12 B, 1 relations, 36 edges',
      '',
    ],
    ['NetworkX', { 'g.edgelist': table('', (h, _, t) => `${h} ${t} {}`) }, EDGES, 'edges: undirected'],
    [
      "NetworkX's attributes",
      { 'g.edgelist': table('', (h, r, t) => `${h} ${t} {'weight': ${r}, 'to': 'x y'}`) },
      EDGES,
      '',
    ],
    [
      'Gephi',
      { 'edges.csv': named('Source,Target', (h, _, t) => [h, t]), 'nodes.csv': NODES },
      EDGES,
      'nodes.csv: left out, as it lists nodes',
    ],
    [
      'a node table of any name',
      { 'a.csv': NODES.replace('Id,Label', 'animal_id,latin'), 'b.csv': named('', (h, _, t) => [h, t]) },
      EDGES,
      'a.csv: left out',
    ],
    [
      "SNAP's labels",
      { 'eu.txt': table('', (h, _, t) => `${h} ${t}`), 'eu-department-labels.txt': '0 1\n1 1\n2 77' },
      EDGES,
      'labels.txt: left out',
    ],
    [
      'a hetnet',
      {
        'x-edges.sif.gz': gzipSync(named('source\tmetaedge\ttarget', (...row) => row.slice(0, 3).join('\t'))),
        'x-nodes.tsv': 'id\tname\tkind\nant\tAnt\tA',
      },
      KG,
      'relations in "metaedge"',
    ],
    [
      'users and books',
      { 'g.csv': table('user_id,book_id', (h, _, t) => [h, t]) },
      '12 book, 12 user, 1 relations, 36 edges',
      '',
    ],
    [
      'MovieLens',
      { 'g.csv': table('userId,movieId,rating', (h, r, t) => [h, t, r]) },
      '12 movie, 12 user, 1 relations, 36 edges',
      'not used: "rating"',
    ],
    ['followers', { 'g.csv': table('follower_id,followee_id', (h, _, t) => [h, t]) }, EDGES, ''],
    ['users and friends', { 'g.csv': table('user_id,friend_id', (h, _, t) => [h, t]) }, EDGES, ''],
    [
      'a row of Gene::1 and Gene::2',
      { 'g.tsv': table('', (h, r, t) => `Gene::${h}\tr${'ab'[r]}\tGene::${t}`) },
      KG,
      'no header',
    ],
    [
      'a first row of Gene 1 and Gene 2',
      { 'g.csv': table('', (h, _, t) => `Gene ${h + 1},Gene ${t + 1}`) },
      EDGES,
      'no header',
    ],
    [
      'nodes that are called u and v',
      { 'g.txt': table('', (h, _, t) => [h, t].map((i) => 'abcduvwxyzht'[i]).join(' ')) },
      EDGES,
      'no header',
    ],
    [
      'OpenKE',
      {
        'train2id.txt': table('36', (h, r, t) => `${h} ${t} ${r}`),
        'entity2id.txt': '2\nant\t0\nbee\t1',
        'n-n.txt': '1\n1 2 0',
      },
      KG,
      'relations in column 3',
    ],
    [
      'OGB',
      {
        'raw/edge.csv.gz': gzipSync(table('', (h, _, t) => [h, t])),
        'raw/num-edge-list.csv.gz': gzipSync('36'),
        'mapping/x.csv': 'node idx,drug id\n0,DB0',
      },
      EDGES,
      "left out, as OGB's edges are in edge.csv.gz",
    ],
  ])('%s', async (_, files, size, note) =>
    expect(await convert(files)).toMatchObject({ size, notes: expect.stringContaining(note) }),
  );

  test.each([
    [{ 'nodes.csv': NODES }, /No usable edges.*it lists nodes/],
    [{ 'g.mtx.txt': '%%MatrixMarket matrix coordinate pattern\n3 3 1\n1 2\n' }, /is a Matrix Market file/],
    [{ 'g.txt': 'graph [\n node [\n' }, /is a GML file/],
    [
      { 'raw/edge.csv': '0,1', 'raw/num-edge-list.csv': '1', 'raw/edge_reltype.csv': '0' },
      /OGB graph with several relations/,
    ],
    [{ 'raw/edge.csv': '0,1\n0,1', 'raw/num-edge-list.csv': '1\n1' }, /several graphs/],
    [
      { 'a.txt': named('', (h, r, t) => [h, t, r]), 'b.txt': named('', (h, r, t) => [h, r, t]) },
      /different columns. Give --columns/,
    ],
  ])('is refused with its cause: %#', (files, message) => expect(convert(files)).rejects.toThrow(message));
});

describe('a file that leaves it open stops, and the flag settles it', () => {
  const web = named('predator,prey', (h, _, t) => [h, t]);
  const loans = table('lender_id,borrower_id', (h, _, t) => [h, t]);
  const wide = named('relation,x_id,x_type,y_id,y_type', (h, r, t) => [r, h, 'animal', t, 'animal']);
  test.each([
    [web, /line 1: "predator" and "prey" .*--header.*--no-header/, { header: true }, EDGES],
    [web, /--no-header/, { header: false }, '14 node, 1 relations, 37 edges'],
    [named('who,does,whom', (h, r, t) => [h, r, t]), /--header/, { header: true, columns: [1, 2, 3] }, KG],
    [loans, /--node-types node .* --node-types lender,borrower/, { nodeTypes: ['node'] }, EDGES],
    [loans, /--node-types/, { nodeTypes: ['a', 'b'] }, '12 a, 12 b, 1 relations, 36 edges'],
    [wide, /which of its columns relation, x_id.*--columns/, { columns: ['x_id', 'relation', 'y_id'] }, KG],
    [wide, /--columns/, { columns: ['x_id', 'y_id', 'relation'] }, KG],
    [wide, /--columns/, { columns: [2, 4] }, EDGES],
    [
      table(',Drug1_ID,Drug2_ID,label', (h, r, t, i) => [i, `D${h}`, `D${t}`, r]),
      /--columns/,
      { columns: ['Drug1_ID', 'label', 'Drug2_ID'] },
      KG,
    ],
    [
      table('source,target,label', (h, r, t) => [h, t, r]),
      /"label" may mark rows that are no edges.*--columns/,
      { columns: [1, 2] },
      EDGES,
    ],
    [table('', (h, r, t) => [h, t, r]), /--columns/, { columns: [1, 3, 2] }, KG],
    [named('', (h, r, t) => [h, t, `2020-01-0${r.length}`]), /--columns/, { columns: [1, 2] }, EDGES],
    [named('', (h, _, t, i) => [i, h, t]), /--columns/, { columns: [2, 3] }, EDGES],
    [
      Buffer.concat([
        Buffer.from('STITCH,Gene'),
        Buffer.of(0xbb, 0xf9, 0xd2, 0xf2, 10),
        Buffer.from(table('', (h, _, t) => [`CID${h}`, t])),
      ]),
      /--encoding/,
      { encoding: 'gbk' },
      '12 drug, 12 gene, 1 relations, 36 edges',
    ],
  ])('%#', async (content, message, options, size) => {
    await expect(convert({ 'g.csv': content })).rejects.toThrow(message);
    expect((await convert({ 'g.csv': content }, options)).size).toBe(size);
  });

  test('the same header in two files is still no edge', () =>
    expect(convert({ 'train.csv': web, 'test.csv': 'predator,prey\nant,owl' })).rejects.toThrow('--header'));

  test('--columns still leaves a node table out', async () =>
    expect((await convert({ 'g.csv': wide, 'nodes.csv': NODES }, { columns: ['x_id', 'y_id'] })).size).toBe(
      EDGES,
    ));

  test.each([
    [{ columns: ['a'] }, /two different columns/],
    [{ columns: [0, 1] }, /counts from 1/],
    [{ columns: ['x_id', 'z'] }, /no column "z" among relation, x_id.*Correct --columns/],
    [{ columns: ['a', 'b'], header: false }, /as numbers/],
    [{ nodeTypes: ['a b'] }, /--node-types takes/],
  ])('%j is refused', (options, message) =>
    expect(convert({ 'g.csv': wide }, options)).rejects.toThrow(message),
  );

  test('pairs to score are read with the same flags', async () => {
    const pairs = [];
    for await (const pair of readNamedPairs([folderOf({ 'p.csv': wide })], { columns: ['y_id', 'x_id'] }))
      pairs.push(pair);
    expect([pairs.length, pairs[0].source, pairs[0].target]).toEqual([36, 'bee', 'ant']);
    const turned = readNamedPairs([folderOf({ 'p.csv': 'book_id,user_id\n1,2' })], {
      nodeTypes: ['user', 'book'],
    });
    expect((await turned.next()).value).toMatchObject({ source: '2', target: '1' });
  });
});

describe('an edge that is given twice is in one split', () => {
  const shares = { valShare: 0.2, testShare: 0.2 };
  const pairsIn = ({ edges }, split, relation, turn = false) => {
    const { rows, columns } = edges[split][relation];
    return [...rows].map((row, i) => (turn ? [columns[i], row] : [row, columns[i]]).join()).sort();
  };

  test('under the name of the inverse relation', async () => {
    const { graph, notes } = await convert(
      { 'g.csv': named('', (h, _, t) => `${h},eats,${t}\n${t},feeds,${h}`) },
      shares,
    );
    for (const split of ['val', 'test']) {
      expect(pairsIn(graph, split, 0)).toHaveLength(7);
      expect(pairsIn(graph, split, 1, true)).toEqual(pairsIn(graph, split, 0));
    }
    expect(notes).toContain('eats and feeds: pairs that are given more than once are split alike');
  });

  test('forwards and backwards, and in a family that only carries messages', async () => {
    const file = { path: 'g.csv', header: false };
    const family = { name: 'a', rows: 'user', columns: 'item', symmetric: false };
    const files = {
      'g.csv': table('', (h, _, t) => [h, t]),
      'some.csv': table('', (h, _, t, i) => [h, i ? t : 7]),
    };
    for (const [families, turn] of [
      [[{ ...family, files: [file, { ...file, path: 'some.csv', backward: true }] }], false],
      [
        [
          { ...family, files: [file] },
          {
            name: 'b',
            rows: 'item',
            columns: 'user',
            target: false,
            files: [{ ...file, row: 2, column: 1 }],
          },
        ],
        true,
      ],
    ]) {
      const { graph } = await convert(files, (raw) => ({
        ...shares,
        inputs: [join(raw, 'g.toml')],
        config: { families },
      }));
      const heldOut = ['val', 'test'].flatMap((split) => pairsIn(graph, split, 0));
      expect(heldOut.length).toBeGreaterThan(12);
      expect(pairsIn(graph, 'train', 1, turn).filter((pair) => heldOut.includes(pair))).toEqual([]);
    }
  });
});
