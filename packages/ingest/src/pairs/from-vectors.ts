// Pairs from files of matching vectors: row i of the source's file goes with row i of the target's.
import { resolve } from 'node:path';
import { type Manifest, type Split, UserError } from '@millrace/core';
import { rowsPerBlock, type Side, SIDES, sum } from '@millrace/core/internal';
import type { SourceFile } from '../conversion/sources.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { keyOf } from '../fingerprint.js';
import { isImageName } from '../images/decode.js';
import { VectorFinder } from './find-vectors.js';
import { matchFiles } from './match-files.js';
import { PairWriter, type Share } from './pair-writer.js';
import { holdsBothSides, openVectors } from './vector-file.js';
import type { Vectors } from './vectors.js';

export type Columns = Partial<Record<Side, string>>;

interface Matched extends Record<Side, Vectors> {
  readonly split: Split;
}

function nothingFound(inputs: readonly string[], unrelated: readonly string[]): UserError {
  const advice = unrelated.some(isImageName)
    ? 'To embed its images, give two ONNX embedders with --source-model and --target-model.'
    : 'Save the vectors with np.save.';
  return new UserError(`There is no .npy or Parquet file in ${inputs.join(', ')}. ${advice}`);
}

async function matchAll(
  inputs: Manifest['inputs'],
  listed: readonly SourceFile[],
  columns: Columns,
  { finder, writer }: { finder: VectorFinder; writer: ShardWriter },
): Promise<Matched[]> {
  const matched = new Map<string, Matched>();
  for (const given of ['test', 'val', 'train'] as const) {
    if (inputs[given].length === 0) continue;
    const found = await finder.find(
      inputs[given],
      listed.filter(({ split }) => split === given),
    );
    const { unrelated, wereNamed } = found;
    if (found.files.length === 0) throw nothingFound(inputs[given], unrelated);
    if (found.files.some(({ name }) => isImageName(name)))
      throw nothingFound(inputs[given].slice(0, 3), inputs[given]);
    for (const source of unrelated)
      writer.skip({ source, reason: 'unrelated', detail: 'it is not a file of vectors' });
    const files = [];
    for (const file of found.files) files.push({ ...file, holdsBoth: await holdsBothSides(file, columns) });

    for (const pair of matchFiles(files, wereNamed)) {
      const source = await openVectors(pair.source, { side: 'source', column: columns.source });
      if (!pair.target) {
        throw new UserError(
          `${source.name} has no second file to go with it. Give the source's vectors and then the target's, ` +
            'or one Parquet file with a column for each (--source-column, --target-column).',
        );
      }
      const target = await openVectors(pair.target, { side: 'target', column: columns.target });
      const split = given === 'train' ? (pair.split ?? given) : given;
      // Held-out files come first, and stay held out when a folder of training files has them too.
      const key = [source, target].map(({ name }) => resolve(name)).join('\0');
      if (!matched.has(key)) matched.set(key, { split, source, target });
    }
  }
  return [...matched.values()];
}

function requireFit(matched: readonly Matched[]): void {
  for (const pair of matched) {
    const { source, target } = pair;
    if (source.rows !== target.rows) {
      throw new UserError(
        `${source.name} has ${source.rows} vectors and ${target.name} has ${target.rows}. ` +
          'Their lengths must be equal, since they are paired row by row.',
      );
    }
    for (const side of SIDES) {
      const [first, other] = [matched[0][side], pair[side]];
      if (first.width === other.width) continue;
      throw new UserError(
        `${other.name} holds ${side} vectors of width ${other.width}, and ${first.name} of width ${first.width}. ` +
          'All must come from one embedder. Give each pair of files as source, then target.',
      );
    }
  }
}

export async function* fromVectors(
  writer: ShardWriter,
  inputs: Manifest['inputs'],
  listed: readonly SourceFile[],
  { columns, share }: { columns: Columns; share: Share },
): AsyncGenerator<{ items: number; bytes: number }> {
  const finder = new VectorFinder();
  try {
    const matched = await matchAll(inputs, listed, columns, { finder, writer });
    requireFit(matched);
    const hasValidation = matched.some(({ split }) => split === 'val');
    const pairs = new PairWriter(writer, hasValidation ? { ...share, valShare: 0 } : share);
    const bytesPerRow = sum(listed.map(({ bytes }) => bytes)) / sum(matched.map(({ source }) => source.rows));
    let items = 0;
    for (const { split, source, target } of matched) {
      const count = rowsPerBlock(source.width + target.width);
      const partners = target.blocks(count);
      try {
        let index = 0;
        for await (const sources of source.blocks(count)) {
          const targets = (await partners.next()).value as Float32Array;
          for (let row = 0; row * source.width < sources.length; row++, items++) {
            const pair = {
              source: sources.subarray(row * source.width, (row + 1) * source.width),
              target: targets.subarray(row * target.width, (row + 1) * target.width),
              origin: source.name,
              index: index++,
            };
            await pairs.add(pairs.splitFor(split, keyOf(pair.source)), pair);
          }
          yield { items, bytes: items * bytesPerRow };
        }
      } finally {
        await partners.return(undefined);
      }
    }
    await pairs.finish();
    writer.about = { widths: pairs.widths };
  } finally {
    await finder.close();
  }
}
