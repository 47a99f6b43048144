import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { openShards, readGraph } from '@millrace/core';
import { zipSync } from 'fflate';
import { lastValueFrom } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { folderOf, scratch } from '#support/scratch.js';
import { convertGraph } from './convert.js';

/** The graph, its edges as "family relation row column" by split, and what was skipped. */
async function convert(files, options = {}) {
  const [raw, out] = [typeof files === 'string' ? files : folderOf(files), scratch()];
  const more = typeof options === 'function' ? options(raw) : options;
  const { manifest } = await lastValueFrom(
    convertGraph({ inputs: [raw], out, valShare: 0, testShare: 0, ...more }),
  );
  const graph = await readGraph(await openShards(out));
  const named = ({ rows, columns }, r) => {
    const { name, family } = graph.relations[r];
    const { rowType, columnType, name: familyName } = graph.families[family];
    return [...rows].map(
      (row, i) =>
        `${familyName} ${name} ${graph.types[rowType].ids[row]} ${graph.types[columnType].ids[columns[i]]}`,
    );
  };
  const edges = Object.fromEntries(
    Object.entries(graph.edges).map(([split, all]) => [split, all.flatMap(named)]),
  );
  const list =
    Object.keys(manifest.skipped).length > 0 ? readFileSync(join(out, 'skipped.jsonl'), 'utf8') : '';
  return { graph, ...edges, skipped: manifest.skipped, list };
}

const COMBO =
  'STITCH 1,STITCH 2,Polypharmacy Side Effect,Side Effect Name\nD2,D1,C1,"fever, mild"\nD1,D2,C1,"fever, mild"\nD1,D3,C1,"fever, mild"\nD1,D4,C2,rare\n';
const SNAP = {
  'a.csv': COMBO,
  'b.csv': 'Gene 1,Gene 2\n010,7\n',
  'c.csv': 'STITCH,Gene\nD1,7\nD3,99\n',
  'd.csv': 'STITCH,Individual Side Effect,Side Effect Name\nD3,M1,pain, sharp\nD9,M2,itch\n',
  'e.csv': 'Side Effect,Side Effect Name,Disease Class\nC1,fever,general\n',
  'README.md': 'Some tables.',
};
const SNAP_EDGES = [
  'ppi ppi 010 7',
  'side_effects C1 D1 D2',
  'side_effects C1 D1 D3',
  'targets targets D1 7',
  'targets targets D3 99',
];
const chain = (count, line) => Array.from({ length: count }, (_, i) => line(i)).join('\n');

describe("SNAP's tables", () => {
  test('are known by their headers; duplicates merge, and rare side effects go with their drugs', async () => {
    const { graph, train, skipped, list } = await convert(SNAP, { minPairs: 2 });
    expect(train).toEqual(SNAP_EDGES);
    expect(graph.types).toEqual([
      {
        name: 'drug',
        ids: ['D1', 'D2', 'D3'],
        features: { names: ['M1'], rows: Int32Array.of(2), columns: Int32Array.of(0) },
      },
      { name: 'gene', ids: ['010', '7', '99'] },
    ]);
    expect(graph.families.map(({ decoder, target }) => [decoder, target])).toEqual([
      ['bilinear', false],
      ['dedicom', true],
      ['bilinear', false],
    ]);
    expect(graph.relations[1].label).toBe('fever, mild');
    expect(skipped).toEqual({ ignored: 3, 'too-small': 1 });
    expect(list).toMatch(/a\.csv, line 5.*C2 has 1 pairs, fewer than the 2/);
  });

  test.each([
    ['gzip', gzipSync(COMBO)],
    ['a # before the header', `# ${COMBO}`],
    ['CRLF and blank rows', COMBO.replaceAll('\n', '\r\n,,,\r\n\r\n')],
    ['tabs', COMBO.replace(/,(?! )/g, '\t')],
    ['a title, and a second header', `STITCH 1 and 2\nExported,today\n${COMBO}${COMBO}`],
    ['other case and order', 'polypharmacy_side_effect;stitch_2;stitch_1\nC1;D1;D2\nC1;D1;D3\n'],
    ['unquoted commas', COMBO.replaceAll('"', '')],
  ])('read the same with %s', async (_, combo) => {
    expect((await convert({ ...SNAP, 'a.csv': combo }, { minPairs: 2 })).train).toEqual(SNAP_EDGES);
  });

  test('read the same from archives, and a damaged one is refused', async () => {
    const tar = execFileSync('tar', ['-czf', '-', '-C', folderOf(SNAP), '.']);
    const zip = Buffer.from(
      zipSync(Object.fromEntries(Object.entries(SNAP).map(([name, text]) => [name, Buffer.from(text)])), {
        level: 0,
      }),
    );
    for (const files of [{ 'all.tar.gz': tar }, { 'all.zip': zip }])
      expect((await convert(files, { minPairs: 2 })).train).toEqual(SNAP_EDGES);
    await expect(convert({ 'all.tgz': tar.subarray(0, 200) })).rejects.toThrow(
      /all\.tgz.* is damaged: it breaks off/,
    );
    await expect(convert({ 'all.zip': zip.with(zip.indexOf('D4'), 69) })).rejects.toThrow(
      /all\.zip\/a\.csv.*checksum/,
    );
  });
});

describe('edge lists and triples', () => {
  test.each([
    'source,target\n2,1\n2,03\n',
    '2 1\n2  03\n',
    '# Undirected graph, 3 nodes\n# FromNodeId\tToNodeId\n2\t1\n2\t03\n',
    '% sym unweighted\n% 2 3\n2 1\n2 03\n',
    'weight;Target;Source\n0,5;1;2\n1,5;03;2\n',
    'Source,Target,Type\n2,1,Undirected\n2,03,Undirected\n',
    'paper,cited\n2,1\n2,03\n',
    'id_1,id_2,score\n2,1,9\n2,03,9\n',
  ])('%j is an undirected edge list', async (text) => {
    expect((await convert({ 'g.txt': text })).train).toEqual(['edges edges 03 2', 'edges edges 1 2']);
  });

  test.each(['b\tisa\ta\nhead\tpart of\tb\n', 'tail,head,relation\na,b,isa\nb,head,part of\n'])(
    '%j is directed triples',
    async (text) => {
      expect((await convert({ 'g.txt': text })).train).toEqual(['triples isa b a', 'triples part of head b']);
    },
  );

  test('ids that look like a header or a comment are ids', async () => {
    expect(
      (await convert({ 'g.csv': 'node1,node2\nnode1,node3\n#tag,node1\n' }, { directed: true })).train,
    ).toEqual(['edges edges #tag node1', 'edges edges node1 node2', 'edges edges node1 node3']);
  });

  test('given splits are kept, with self-loops and unseen nodes, and a pair in two of them is only held out', async () => {
    const files = {
      'train.txt': 'a r a\na r b\nb r c\n',
      'valid.txt': 'c r b\n',
      'test.txt': 'a r b\nd r a\n',
    };
    const expected = {
      train: ['triples r a a', 'triples r b c'],
      val: ['triples r c b'],
      test: ['triples r a b', 'triples r d a'],
    };
    expect(await convert(files, { valShare: 0.4, testShare: 0.4 })).toMatchObject({
      ...expected,
      skipped: { duplicate: 1 },
    });
    const renamed = { 'x.txt': files['train.txt'], 'y.txt': files['valid.txt'], 'z.txt': files['test.txt'] };
    expect(
      await convert(renamed, (raw) => ({ val: [join(raw, 'y.txt')], test: [join(raw, 'z.txt')] })),
    ).toMatchObject(expected);
    expect((await convert(files, { directed: false })).train).toEqual(['triples r a a']);
  });

  test('shares are exact, follow the seed and not the order of rows, and spare a small relation', async () => {
    const rows = `${chain(100, (i) => `n${i},big,n${i + 1}`)}\nn1,small,n2`;
    const shares = { valShare: 0.2, testShare: 0.1 };
    const first = await convert({ 'test.csv': rows }, shares);
    expect([first.train, first.val, first.test].map(({ length }) => length)).toEqual([71, 20, 10]);
    expect(first.list).toMatch(/line 101.*too-small.*small has too few pairs to split/);
    expect((await convert({ 'g.csv': rows.split('\n').reverse().join('\n') }, shares)).graph).toEqual(
      first.graph,
    );
    expect((await convert({ 'g.csv': rows }, { ...shares, seed: 1 })).test).not.toEqual(first.test);
  });
});

describe('a config', () => {
  const files = {
    'buys.csv': 'when,item,user,how\n1,i1,u1,web\n2,i2,u1,shop\n',
    'ads.tsv': 'u2\ti1\n',
    'tags.csv': 'item,tag\ni2,red\n',
  };
  const buys = { path: 'buys.csv', row: 'user', column: 'Item', relation: 'how' };
  const family = { name: 'shop', rows: 'user', columns: 'item', symmetric: false, files: [buys] };
  const using = (config) => (raw) => ({ inputs: [join(raw, 'graph.toml')], config });

  test('names types, columns, backward relations and features', async () => {
    const ads = { path: 'ads.tsv', header: false, name: 'web', backward: true };
    const { graph, train } = await convert(
      files,
      using({
        families: [{ ...family, files: [buys, ads] }],
        features: [{ type: 'item', path: 'tags.csv' }],
      }),
    );
    expect(train).toEqual(['shop shop u1 i2', 'shop web u1 i1', 'shop web u2 i1']);
    expect(graph.relations.map(({ backward }) => backward)).toEqual([false, false, true]);
    expect(graph.types[0].features.names).toEqual(['red']);
  });

  test.each([
    [
      { families: [{ ...family, files: [{ ...buys, row: 'buyer' }] }] },
      /buys\.csv, line 1: there is no column "buyer" among when, item/,
    ],
    [
      { families: [{ ...family, decoder: 'distmult' }] },
      /graph\.toml: families\.0\.decoder: .* needs bilinear, dedicom or complex/,
    ],
    [
      { families: [{ ...family, symmetric: true, files: [{ ...buys, backward: true }] }] },
      /backward edges need/,
    ],
    [{ families: [{ ...family, files: [] }] }, /families\.0\.files/],
    [{ families: [{ ...family, symetric: true }] }, /families\.0\.symetric is not a setting/],
    [{ families: [family], features: [{ type: 'film', path: 'tags.csv' }] }, /features for film/],
  ])('is refused with its cause: %#', (config, message) =>
    expect(convert(files, using(config))).rejects.toThrow(message),
  );
});

describe('bad input', () => {
  const ragged = { 'g.csv': 'source,target\n1,2\n3\n4,5,6\n7,\n8,9,\n1,3\n1,4\n' };

  test('a ragged row is a counted skip, or with strict an error, with its line', async () => {
    const { train, skipped, list } = await convert(ragged);
    expect([train.length, skipped]).toEqual([4, { corrupt: 3 }]);
    expect(list.match(/line \d/g)).toEqual(['line 3', 'line 4', 'line 5']);
    await expect(convert(ragged, { strict: true })).rejects.toThrow(
      /g\.csv, line 3 .*1 cell where the table has 2/,
    );
  });

  test.each([
    [
      { 'a.csv': 'STITCH 1,STITCH 2,Side Effect Name\nD1,D2,x\n' },
      /a\.csv, line 1: there is no column "Polypharmacy Side Effect"/,
    ],
    [{ 'a.csv': '\nsource,weight\n1,2\n' }, /a\.csv, line 2: there is no column "target"/],
    [{ 'a.csv': '1,2,0.5\n1,3,0.25\n' }, /not clear which of the 3 columns/],
    [{ 'a.csv': 'a,b,c,d\n' }, /not clear which of the 4 columns/],
    [{ 'a.csv': 'one\ntwo\n' }, /an edge needs two columns/],
    [
      { 'a.csv': `source,target\n1,2\n${chain(5000, (i) => `${i},1,2`)}` },
      /a\.csv, line 3: .*1000 more rows do not fit/,
    ],
    [{ 'a.csv': COMBO }, /No relation of side_effects has 500 pairs or more\. Lower --min-pairs/],
    [
      { 'a.csv': COMBO, 'b.csv': 'x,y\n' },
      /a\.csv reads as one of SNAP's Decagon tables, but .*b\.csv as an edge list/,
    ],
    [{ 'a.csv': 'source,target\n' }, /No usable edges.*a\.csv: it has no rows/],
    [{ 'a.csv': chain(50_001, (i) => `a,r${i},a`) }, /past the limit of 50,000 relations/],
    [{ 'a.csv': chain(10_001, (i) => `a${i},r${i},a${i + 1}`) }, /relations times its nodes/],
  ])('is refused with its cause: %#', (files, message) => expect(convert(files)).rejects.toThrow(message));
});

test('ids that were taken for numbers are restored, and those that are lost are reported', async () => {
  const graphOf = (rows) => convert({ 'a.csv': `source,target\n${rows}` }, { valShare: 0, testShare: 0 });
  const clean = await graphOf('29785,6714\n12,29785\n6714,12\n');
  const saved = await graphOf(
    '"29,785",6714.0\n12,29785.0\n5,NaN\n"6,714",1.200000000000000000e+01\n1.23457E+11,12.0\n',
  );
  expect(saved.graph).toEqual(clean.graph);
  expect(saved.skipped).toEqual({ corrupt: 2 });
  await expect(graphOf('1.23457E+11,12\n')).rejects.toThrow('line 2: the id 1.23457E+11 has been rounded');
  const sorted = Array.from({ length: 20_000 }, (_, i) =>
    [Math.floor(i / 16), (i * 7) % 1250].map((id) => `"${id.toLocaleString('en')}"`).join(),
  );
  expect((await graphOf(sorted.join('\n'))).graph.types[0].ids).toHaveLength(1250);
  expect((await graphOf('250,250.0\n250.01,250.1\n')).graph.types[0].ids).toHaveLength(4);
});

test('a typo inside a list of tables is matched with the keys of that table', async () => {
  const family = { name: 'a', rows: 'n', columns: 'n', files: [{ pth: 'a.csv' }] };
  await expect(convert({}, { config: { families: [family] } })).rejects.toThrow(
    'families.0.files.0.pth is not a setting. Did you mean families.0.files.0.path?',
  );
});
