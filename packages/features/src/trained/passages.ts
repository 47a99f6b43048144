// The keys of text. A conversion may cut and order text anew, so it is recognised as rsync recognises a file: the
// training text is hashed in blocks of B tokens, and held-out text with a hash that rolls over every position. Any
// shared passage of 2B - 1 tokens holds a whole block. A shorter document has a key of its own.
import type { ShardSplit } from '@millrace/core';
import { Hash, type KeyIndex, KeyList, keyOf, type Keys } from './keys.js';
import { addStretch, type Stretches } from './left-out.js';
import { readTokens } from './read-tokens.js';

export interface PassageOptions {
  /** B */
  readonly block: number;
  /** Documents lie between runs of at least `repeats` tokens `id`. Those below `shortest` tokens have no key. */
  readonly separator?: { readonly id: number; readonly repeats: number; readonly shortest: number };
}

const [LOW_BASE, HIGH_BASE] = [0x9e3779b1 | 0, 0x85ebca77 | 0];

/** Spreads an id over all 32 bits, which a polynomial alone would not. */
function spread(token: number): number {
  const word = Math.imul(token + 1, 0xcc9e2d51);
  return word ^ (word >>> 15);
}

/** A row group's tokens from `fresh` on, after the last 2B of those before it. `tokens[0]` has the place `start`. */
interface Piece {
  readonly tokens: Int32Array;
  readonly fresh: number;
  readonly start: number;
  readonly isLast: boolean;
}

type Visit = (key: number, from: number, to: number) => void;

async function* piecesOf(
  { rowGroups }: Pick<ShardSplit, 'rowGroups'>,
  { block }: PassageOptions,
  signal?: AbortSignal,
): AsyncGenerator<Piece> {
  const buffer = new Int32Array(2 * block + rowGroups.reduce((most, { rows }) => Math.max(most, rows), 0));
  let [length, start, left] = [0, 0, rowGroups.length];
  for await (const tokens of readTokens(rowGroups)) {
    signal?.throwIfAborted();
    const fresh = Math.min(length, 2 * block);
    buffer.copyWithin(0, length - fresh, length);
    buffer.set(tokens, fresh);
    [start, length] = [start + length - fresh, fresh + tokens.length];
    yield { tokens: buffer.subarray(0, length), fresh, start, isLast: --left === 0 };
  }
}

/** The blocks that end in the piece, of those at 0, B, 2B and so on. */
function eachBlock({ tokens, fresh, start }: Piece, block: number, list: KeyList): void {
  for (let from = fresh - ((start + fresh) % block); from + block <= tokens.length; from += block) {
    let [low, high] = [0, 0];
    for (let i = from; i < from + block; i++) {
      const word = spread(tokens[i]);
      low = (Math.imul(low, LOW_BASE) + word) | 0;
      high = (Math.imul(high, HIGH_BASE) + word) | 0;
    }
    list.push(keyOf(low, high));
  }
}

/** The blocks that end in the piece, at any position. */
function findBlocks({ tokens, fresh, start }: Piece, block: number, index: KeyIndex, found: number[]): void {
  let [low, high, lowPower, highPower] = [0, 0, 1, 1];
  for (let i = 0; i < block; i++)
    [lowPower, highPower] = [Math.imul(lowPower, LOW_BASE), Math.imul(highPower, HIGH_BASE)];
  for (let i = 0; i < tokens.length; i++) {
    const word = spread(tokens[i]);
    const leaving = i < block ? 0 : spread(tokens[i - block]);
    low = (Math.imul(low, LOW_BASE) + word - Math.imul(leaving, lowPower)) | 0;
    high = (Math.imul(high, HIGH_BASE) + word - Math.imul(leaving, highPower)) | 0;
    // The shared passage may go on for up to B - 1 tokens on either side.
    if (i >= fresh && i >= block - 1 && index.hasLanes(low, high))
      addStretch(found, Math.max(0, start + i + 2 - 2 * block), start + i + block);
  }
}

/** A function that is given each piece in turn, and visits the short documents that end in it. */
function documentFinder({ block, separator }: PassageOptions, visit: Visit): (piece: Piece) => void {
  if (!separator) return () => {};
  const [{ id, repeats, shortest }, hash] = [separator, new Hash()];
  /** Places: where the open document starts, where the last separator token was, and how many came in a row. */
  let [first, last, run] = [0, -1, repeats];
  return ({ tokens, fresh, start, isLast }) => {
    function close(end: number): void {
      if (end - first >= shortest && end - first < 2 * block - 1)
        visit(hash.start().add(tokens, first - start, end - start).key, first, end);
    }
    for (let i = tokens.indexOf(id, fresh); i >= 0; i = tokens.indexOf(id, i + 1)) {
      run = start + i === last + 1 ? run + 1 : 1;
      last = start + i;
      if (run === repeats) close(last + 1 - repeats);
      if (run >= repeats) first = last + 1;
    }
    if (isLast) close(start + tokens.length - (last === start + tokens.length - 1 ? run : 0));
  };
}

export async function passageKeys(
  split: Pick<ShardSplit, 'rows' | 'rowGroups'>,
  options: PassageOptions,
  signal?: AbortSignal,
): Promise<Keys> {
  // Room that is never written to takes no memory, and spares a copy when documents are short.
  const list = new KeyList(Math.ceil((3 * split.rows) / options.block));
  const addDocuments = documentFinder(options, (key) => list.push(key));
  for await (const piece of piecesOf(split, options, signal)) {
    eachBlock(piece, options.block, list);
    addDocuments(piece);
  }
  return list.finish();
}

/** Text between two finds is taken with them if it has no room for a window of `window` tokens and the one after. */
export async function findPassages(
  split: ShardSplit,
  options: PassageOptions,
  index: KeyIndex,
  window: number,
  signal?: AbortSignal,
): Promise<Stretches> {
  const [blocks, documents]: number[][] = [[], []];
  const findDocuments = documentFinder(
    options,
    (key, from, to) => index.has(key) && addStretch(documents, from, to),
  );
  for await (const piece of piecesOf(split, options, signal)) {
    findBlocks(piece, options.block, index, blocks);
    findDocuments(piece);
  }
  const finds = [blocks, documents].flatMap((list) =>
    list.flatMap((to, i) => (i % 2 ? [[list[i - 1], to]] : [])),
  );
  const found: number[] = [];
  for (const [from, to] of finds.sort((a, b) => a[0] - b[0])) {
    const before = found.at(-1) ?? 0;
    addStretch(
      found,
      from - before > window ? from : Math.min(from, before),
      split.rows - to > window ? to : split.rows,
    );
  }
  return found;
}
