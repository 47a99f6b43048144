// The keys of all kinds of row but tokens. A key comes from what the network is shown of a row, so it
// survives another seed, order or file name, and for tables and images another label.
import { defineKind, type Kind, kindOf, type Players, type ShardSet, type ShardSplit } from '@millrace/core';
import {
  aboutExamples,
  backboneOf,
  fixedRows,
  playersOf,
  roundWidth,
  spellingKey,
} from '@millrace/core/internal';
import type { Data, RecordBatch } from 'apache-arrow';
import type { Value } from '../examples/encode.js';
import { type ReadColumn, tableReader } from '../examples/labelled-batches.js';
import type { RowReader } from '../rows/window-loader.js';
import { Hash, type KeyIndex, KeyList, type Keys } from './keys.js';
import { addStretch, type Stretches } from './left-out.js';

/** Its rows are added to a hash that was just started. */
type RowHasher = RowReader<void>;

const columnOf = (batch: RecordBatch, name: string): Data => batch.getChild(name)?.data[0] as Data;

const games = (hash: Hash, players: Players): RowHasher => ({
  // Without the result, all games of one round would be the same game.
  columns: ['rounds', 'final_scores'],
  view(batch) {
    const rounds = columnOf(batch, 'rounds');
    const [offsets, boards] = [
      rounds.valueOffsets as Int32Array,
      rounds.children[0].children[0].values as Int32Array,
    ];
    const scores = columnOf(batch, 'final_scores').children[0].values as Int32Array;
    return (row) =>
      void hash
        .add(boards, offsets[row] * roundWidth(players), offsets[row + 1] * roundWidth(players))
        .add(scores, row * players, (row + 1) * players);
  },
});

/** Weights open only with a graph whose nodes and relations have the same numbers, so the numbers name an edge. */
function edges(hash: Hash): RowHasher {
  const columns = ['relation', 'row', 'column'];
  return {
    columns,
    view(batch) {
      const parts = columns.map((name) => columnOf(batch, name).values as Int32Array);
      return (row) => {
        for (const part of parts) hash.add(part, row, row + 1);
      };
    },
  };
}

const bytesOf = (hash: Hash, column: string): RowHasher => ({
  columns: [column],
  view(batch) {
    const rowAt = fixedRows<Uint8Array | Float32Array>(batch, column);
    // A copy, since an image need not start or end on a word.
    const words = new Int32Array(Math.ceil(rowAt(0).byteLength / 4));
    const bytes = new Uint8Array(words.buffer);
    return (row) => {
      const { buffer, byteOffset, byteLength } = rowAt(row);
      bytes.set(new Uint8Array(buffer, byteOffset, byteLength));
      hash.add(words);
    };
  },
});

const ownKind = (hash: Hash, kind: Kind<object>): RowHasher => ({
  columns: kind.content,
  view(batch) {
    const rowAt = kind.view(batch);
    return (row) => void hash.add(kind.contentOf(rowAt(row)));
  },
});

/** A function from a cell to a whole number, the same whether a conversion stored it as a number or as text. */
function cellCoder(): (value: Value) => number {
  const [float, codes, hash] = [new Float32Array(1), new Map<string, number>(), new Hash()];
  const bits = new Uint32Array(float.buffer);
  function numberCode(value: number): number {
    float[0] = value + 0;
    return Number.isNaN(value) ? 2 ** 32 : bits[0];
  }
  function textCode(text: string): number {
    if (text === '') return numberCode(NaN);
    if (!Number.isNaN(Number(text))) return numberCode(Number(text));
    return hash.start().add(Buffer.from(spellingKey(text))).key;
  }
  return (value) => {
    if (typeof value === 'number') return numberCode(value);
    if (!codes.has(value)) codes.set(value, textCode(value));
    return codes.get(value) as number;
  };
}

function table(hash: Hash, shards: ShardSet, columns: readonly ReadColumn[]): RowHasher {
  const reader = tableReader(shards.folder, aboutExamples(shards), { columns });
  const words = new Int32Array(2 * columns.length);
  return {
    columns: reader.columns,
    view(batch) {
      const [cellsAt, codeOf] = [reader.view(batch), cellCoder()];
      return (row) => {
        const cells = cellsAt(row);
        for (let i = 0; i < cells.length; i++) {
          const code = codeOf(cells[i]);
          words[2 * i] = code;
          words[2 * i + 1] = code / 2 ** 32;
        }
        hash.add(words);
      };
    },
  };
}

/** Whether a table has fewer possible rows than rows, so that equal rows are different cases. */
export async function repeatsByChance(shards: ShardSet): Promise<boolean> {
  if (shards.manifest.kind !== 'table') return false;
  const { split_by } = shards.manifest.about as { split_by?: string };
  if (split_by) return split_by === 'row';
  // The first release split every table by row, and did not say which had to be.
  const about = aboutExamples(shards);
  const columns = ownColumns(shards);
  const [reader, { rows, rowGroups }] = [tableReader(shards.folder, about, { columns }), shards.split('all')];
  const values = columns.map(() => new Set<Value>());
  for (const group of rowGroups) {
    const cellsAt = reader.view(await group.read(reader.columns));
    for (let row = 0; row < group.rows; row++) {
      const cells = cellsAt(row);
      if (values.reduce((possible, seen, i) => possible * seen.add(cells[i]).size, 1) >= rows) return false;
    }
  }
  return true;
}

function ownColumns(shards: ShardSet): readonly ReadColumn[] {
  const { encoding } = aboutExamples(shards);
  return encoding.kind === 'table' ? encoding.columns : [];
}

function hasherOf(hash: Hash, shards: ShardSet, { columns, content }: RowKeyOptions): RowHasher {
  const kind = kindOf(shards);
  if (kind)
    return ownKind(
      hash,
      content ? defineKind({ name: kind.name, columns: kind.columns, content: Object.keys(content) }) : kind,
    );
  switch (shards.manifest.kind) {
    case 'games':
      return games(hash, playersOf(shards.manifest));
    case 'graph':
      return edges(hash);
    case 'images':
      return bytesOf(hash, backboneOf(aboutExamples(shards).encoding) ? 'key' : 'pixels');
    case 'pairs':
      return bytesOf(hash, 'source');
    default:
      return table(hash, shards, columns ?? ownColumns(shards));
  }
}

export interface RowKeyOptions {
  /** Those of a table that the network reads. */
  readonly columns?: readonly ReadColumn[];
  /** Of a user's kind, if not those that the shards name. */
  readonly content?: Readonly<Record<string, string>>;
  /** A table's row is known by its line in the file as well. */
  readonly byLine?: boolean;
}

/** Gives each row's key, and its key with its line, which without `byLine` is the same. */
async function scan(
  shards: ShardSet,
  { rowGroups }: Pick<ShardSplit, 'rowGroups'>,
  options: RowKeyOptions,
  visit: (key: number, keyWithLine: number) => void,
  signal?: AbortSignal,
): Promise<void> {
  const hash = new Hash();
  const hasher = hasherOf(hash, shards, options);
  const hasLines = options.byLine && shards.manifest.kind === 'table';
  for (const group of rowGroups) {
    signal?.throwIfAborted();
    const batch = await group.read(hasher.columns && [...hasher.columns, ...(hasLines ? ['source'] : [])]);
    const [addRow, sources] = [hasher.view(batch), hasLines ? batch.getChild('source') : undefined];
    for (let row = 0; row < group.rows; row++) {
      hash.start();
      addRow(row);
      const { key } = hash;
      visit(key, sources ? hash.add([Number((sources.get(row) as string).split(':').at(-1))]).key : key);
    }
  }
}

export async function rowKeys(
  shards: ShardSet,
  split: Pick<ShardSplit, 'rows' | 'rowGroups'>,
  options: RowKeyOptions,
  signal?: AbortSignal,
): Promise<Keys> {
  const list = new KeyList(split.rows);
  await scan(shards, split, options, (_, key) => list.push(key), signal);
  return list.finish();
}

export async function findRows(
  shards: ShardSet,
  split: ShardSplit,
  options: RowKeyOptions,
  index: KeyIndex,
  signal?: AbortSignal,
): Promise<Stretches> {
  const found: number[] = [];
  let place = 0;
  function visit(key: number, keyWithLine: number): void {
    if (index.has(key) || index.has(keyWithLine)) addStretch(found, place, place + 1);
    place++;
  }
  await scan(shards, split, options, visit, signal);
  return found;
}
