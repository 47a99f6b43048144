// Pairs from files of matching vectors.
import { tmpdir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { type Manifest, type Split, UserError } from '@millrace/core';
import { rowsPerBlock, type Side, SIDES, sum } from '@millrace/core/internal';
import type { Chunk, Survey, Unit, Work } from '../conversion/reader.js';
import { HELD_OUT_FIRST, keyWith, type SourceFile } from '../conversion/sources.js';
import { isImageName } from '../images/decode.js';
import type { Skipped } from '../skip.js';
import { VectorFinder } from './find-vectors.js';
import { matchFiles } from './match-files.js';
import type { Columns } from './named-arrays.js';
import { type Partners, partnersOf } from './partners.js';
import { Spill } from './spill.js';
import type { Pair, PairContext } from './storage.js';
import { FORMAT_NAMES, holdsBothSides, openVectors } from './vector-file.js';
import type { Vectors } from './vectors.js';

export interface VectorPlan {
  readonly out?: string;
  readonly columns: Columns;
  readonly pairBy?: string;
}

interface Matched extends Record<Side, Vectors>, Unit {
  readonly split: Split;
  readonly partners?: Partners;
}

function nothingFound(inputs: readonly string[], unrelated: readonly string[]): UserError {
  const advice = unrelated.some(isImageName)
    ? 'To embed its images, give two ONNX embedders with --source-model and --target-model.'
    : 'Save the vectors with np.save.';
  return new UserError(`There is no ${FORMAT_NAMES} file in ${inputs.join(', ')}. ${advice}`);
}

async function matchAll(
  inputs: Manifest['inputs'],
  listed: readonly SourceFile[],
  { columns, pairBy }: VectorPlan,
  { finder, skipped }: { finder: VectorFinder; skipped: Skipped[] },
): Promise<Matched[]> {
  const matched = new Map<string, Matched>();
  const byPath = new Map(listed.map((file) => [file.absolute, file]));
  /** The file itself, or its archive. */
  const holderOf = (path: string): SourceFile | undefined =>
    byPath.get(path) ?? (path === dirname(path) ? undefined : holderOf(dirname(path)));
  for (const given of HELD_OUT_FIRST) {
    if (inputs[given].length === 0) continue;
    const found = await finder.find(
      inputs[given],
      listed.filter(({ split }) => split === given),
    );
    const { unrelated, wereNamed } = found;
    // The CSV file among photos lists them.
    const arePhotos = unrelated.some(isImageName) && found.files.every(({ name }) => /\.[ct]sv/i.test(name));
    if (found.files.length === 0 || arePhotos) throw nothingFound(inputs[given], unrelated);
    if (found.files.some(({ name }) => isImageName(name)))
      throw nothingFound(inputs[given].slice(0, 3), inputs[given]);
    for (const source of unrelated)
      skipped.push({
        source,
        reason: 'unrelated',
        detail: 'it is not a file of vectors in the format of the others',
      });
    const files = [];
    for (const file of found.files) files.push({ ...file, holdsBoth: await holdsBothSides(file, columns) });

    for (const pair of matchFiles(files, wereNamed)) {
      const source = await openVectors(pair.source, { side: 'source', column: columns.source });
      if (!pair.target) {
        throw new UserError(
          `${source.name} has no second file to go with it. Give the source's vectors and then the target's, ` +
            'or one file with a column or an array for each (--source-column, --target-column).',
        );
      }
      const target = await openVectors(pair.target, { side: 'target', column: columns.target });
      const split = given === 'train' ? (pair.split ?? given) : given;
      // Held-out files come first, and stay held out when a folder of training files has them too.
      const key = [source, target].map(({ name }) => resolve(name)).join('\0');
      if (matched.has(key)) continue;
      const partners = pair.source === pair.target ? undefined : await partnersOf(source, target, pairBy);
      const holders = [...new Set([pair.source, pair.target])].flatMap(
        ({ name }) => holderOf(resolve(name)) ?? [],
      );
      const decided = [split, source.name, target.name, holders.map((file) => String(file.key))];
      const unit = {
        key: keyWith(holders[0], decided),
        bytes: 4 * source.rows * (source.width + target.width),
        files: holders.length,
      };
      matched.set(key, { ...unit, split, source, target, partners });
    }
  }
  return [...matched.values()];
}

function requireFit(matched: readonly Matched[]): void {
  for (const pair of matched) {
    const { source, target } = pair;
    if (source.rows !== target.rows && !pair.partners?.rows) {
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

const rowOf = (block: Float32Array, { width }: Vectors, row: number): Float32Array =>
  block.subarray(row * width, (row + 1) * width);

/** A block at a time. Targets in another order wait on disk in `folder`. */
async function* pairsOf({ source, target, partners }: Matched, folder: string): AsyncGenerator<Pair[]> {
  const count = rowsPerBlock(source.width + target.width);
  const [places, blocks] = [partners?.rows, target.blocks(count)];
  const spill = places && new Spill(folder, target.width);
  try {
    if (spill) for await (const block of blocks) spill.push(block);
    let index = 0;
    for await (const sources of source.blocks(count)) {
      const targets = (await blocks.next()).value as Float32Array;
      const pairs: Pair[] = [];
      for (let row = 0; row * source.width < sources.length; row++, index++) {
        if (places?.[index] === -1) continue;
        const partner = spill ? spill.at(places[index]) : rowOf(targets, target, row);
        pairs.push({ source: rowOf(sources, source, row), target: partner, origin: source.name, index });
      }
      yield pairs;
    }
  } finally {
    spill?.close();
    await blocks.return(undefined);
  }
}

function describe({ source, target, partners, split }: Matched): string {
  const [from, to] = [source, target].map(
    ({ name, taken, width }) => `${name} (${taken ? `${taken}, ` : ''}${width} wide)`,
  );
  return `For ${split}: ${from} to ${to}, paired ${partners ? `by "${partners.column}"` : 'row by row'}.`;
}

function listUnpaired({ source, target, partners }: Matched, skipped: Skipped[]): string[] {
  if (!partners?.rows) return [];
  const paired = partners.rows.reduce((count, row) => count + Number(row >= 0), 0);
  return [source, target].flatMap(({ name, rows }) => {
    if (rows === paired) return [];
    const detail = `${rows - paired} of its ${rows} rows have no partner with their "${partners.column}"`;
    skipped.push({ source: name, reason: 'unrelated', detail });
    return `${name}: ${detail}, and are left out.`;
  });
}

async function* read({ pending }: Work<Matched>, folder: string): AsyncGenerator<Chunk<Pair>> {
  const totalBytes = sum(Array.from(pending, (unit) => unit.bytes));
  let bytes = 0;
  for (const unit of pending) {
    for await (const pairs of pairsOf(unit, folder)) {
      const entries = pairs.map((row) => ({ unit, index: row.index, split: unit.split, row }));
      yield {
        entries,
        progress: { bytes: (bytes += (pairs.length * unit.bytes) / unit.source.rows), totalBytes },
      };
    }
  }
}

export async function fromVectors(
  inputs: Manifest['inputs'],
  listed: readonly SourceFile[],
  plan: VectorPlan,
): Promise<Survey<Pair, PairContext, Matched>> {
  const [finder, skipped] = [new VectorFinder(), [] as Skipped[]];
  try {
    const matched = await matchAll(inputs, listed, plan, { finder, skipped });
    requireFit(matched);
    return {
      context: {
        notes: [...matched.flatMap((each) => listUnpaired(each, skipped)), ...matched.map(describe)],
      },
      units: HELD_OUT_FIRST.flatMap((wanted) => matched.filter(({ split }) => split === wanted)),
      hasVal: matched.some(({ split }) => split === 'val'),
      skipped,
      read: (work) => read(work, plan.out ?? tmpdir()),
      close: () => finder.close(),
    };
  } catch (error) {
    await finder.close();
    throw error;
  }
}
