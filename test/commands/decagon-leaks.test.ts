// From files to adjacencies and batches: whatever a graph is like, nothing that is held out gets through.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openShards, readGraph } from '@millrace/core';
import { edgeBatches, edgeGroups } from '@millrace/features';
import { convertGraph } from '@millrace/ingest';
import fc from 'fast-check';
import { lastValueFrom, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.js';

const node = fc.integer({ min: 0, max: 8 });
// With nine nodes, many pairs come twice and in both directions.
const rows = fc.array(fc.tuple(node, node, fc.constantFrom('p', 'q')), { minLength: 30, maxLength: 70 });
const family = fc.record({
  columns: fc.constantFrom('a', 'b'),
  symmetric: fc.boolean(),
  rows,
  givenTest: fc.boolean(),
});

async function convert(families, seed) {
  const folder = scratch();
  function file(name, lines, split) {
    writeFileSync(join(folder, name), lines.join('\n'));
    return { path: name, header: false, relation: 3, split };
  }
  const config = {
    families: families.map(({ columns, symmetric, rows, givenTest }, i) => ({
      ...{ name: `f${i}`, rows: 'a', columns, symmetric },
      // A given split of a directed family may hold a training edge's mirror, which is another fact.
      files: [
        file(`${i}.csv`, rows, 'train'),
        ...(givenTest && symmetric ? [file(`${i}t.csv`, rows.slice(0, 5), 'test')] : []),
      ],
    })),
  };
  const out = join(folder, 'shards');
  await lastValueFrom(
    convertGraph({ inputs: [join(folder, 'config')], config, out, seed, valShare: 0.2, testShare: 0.2 }),
  );
  return readGraph(await openShards(out));
}

test('no held-out edge or its mirror reaches an adjacency or a training batch, and no edge is lost', async () => {
  let heldOutInAll = 0;
  const property = fc.asyncProperty(
    fc.array(family, { minLength: 1, maxLength: 9, size: 'max' }),
    fc.nat(99),
    async (families, seed) => {
      const graph = await convert(families, seed);
      /** The same for both directions. */
      const key = (r, [type, node], [otherType, other]) =>
        `${r} ${[`${type}:${graph.types[type].ids[node]}`, `${otherType}:${graph.types[otherType].ids[other]}`].sort()}`;
      const linkKey = (r, row, column) => {
        const { rowType, columnType } = graph.families[graph.relations[r].family];
        return key(r, [rowType, row], [columnType, column]);
      };
      const keysIn = (split) =>
        graph.edges[split].flatMap(({ rows, columns }, r) =>
          [...rows].map((row, i) => linkKey(r, row, columns[i])),
        );

      const batches = await lastValueFrom(edgeBatches(graph, { batchSize: 16, seed }).pipe(toArray()));
      const seen = batches.flatMap(({ relations, rows, columns }) =>
        [...relations].flatMap((r, i) => (i % 2 ? [] : linkKey(r, rows[i], columns[i]))),
      );
      for (const { name, byTarget, bySource, targetType, sourceType } of edgeGroups(graph)) {
        const first = graph.relations.findIndex(({ family }) => name.startsWith(`f${family}.`));
        for (const [{ offsets, columns }, type, otherType] of [
          [byTarget, targetType, sourceType],
          [bySource, sourceType, targetType],
        ]) {
          const count = graph.types[type].ids.length;
          for (let row = 0; first >= 0 && row + 1 < offsets.length; row++) {
            const others = [...columns.subarray(offsets[row], offsets[row + 1])];
            if (type === otherType) others.splice(others.indexOf(row % count), 1);
            seen.push(
              ...others.map((other) =>
                key(first + Math.floor(row / count), [type, row % count], [otherType, other]),
              ),
            );
          }
        }
      }

      const [train, val, test] = ['train', 'val', 'test'].map((split) => new Set(keysIn(split)));
      expect(new Set(seen)).toEqual(train);
      const given = families.flatMap(({ columns, rows }, f) =>
        rows.map(
          ([row, column, relation]) => `${f} ${relation} ${[`a${row}`, `${columns}${column}`].sort()}`,
        ),
      );
      const all = [...train, ...val, ...test];
      expect([new Set(all).size, all.length]).toEqual([new Set(given).size, new Set(given).size]);
      heldOutInAll += val.size + test.size;
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 10 });
  expect(heldOutInAll).toBeGreaterThan(300);
});
