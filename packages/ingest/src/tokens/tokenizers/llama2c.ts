// llama2.c's tokenizer.bin: SentencePiece's pieces with their scores.
import { asBuffer } from '@millrace/core/lean';
import { joinedParts, type Joins } from './joins.js';
import { stretchesBy } from './stretches.js';
import { bpeJson, byteName, specialTokensJson, textOf, type Vocabulary } from './tokenizer.js';
import { WordCache } from './word-cache.js';

const [BOS, EOS, FIRST_BYTE, FIRST_PIECE] = [1, 2, 3, 259];
const SPECIAL = ['<unk>', '<s>', '</s>'];
/** Llama 2's longest has 27. */
const MAX_PIECE_BYTES = 1024;

interface Piece {
  readonly text: string;
  readonly score: number;
}

/** The pieces that are whole in `bytes`, and whether they fill it. */
function parse(bytes: Buffer): { pieces: Piece[]; isWhole: boolean } {
  const pieces: Piece[] = [];
  let at = 4;
  while (at + 8 <= bytes.length) {
    const end = at + 8 + bytes.readUInt32LE(at + 4);
    if (end > bytes.length || end === at + 8 || end > at + 8 + MAX_PIECE_BYTES) break;
    pieces.push({ score: bytes.readFloatLE(at), text: bytes.toString('utf8', at + 8, end) });
    at = end;
  }
  return { pieces, isWhole: at === bytes.length };
}

/** Takes the first kilobyte or so of a file. */
export function isLlama2cTokenizer(head: Buffer): boolean {
  const { pieces } = parse(head.subarray(0, 1024));
  return pieces.at(FIRST_BYTE)?.text === byteName(0) || pieces.at(0)?.text === SPECIAL[0];
}

const marked = (text: string): string => text.replaceAll(' ', '▁');
const namesOf = (pieces: readonly Piece[]): string[] =>
  pieces.map(({ text }, id) => SPECIAL.at(id) ?? marked(text));

function jsonOf(pieces: readonly Piece[], ids: ReadonlyMap<string, number>): string {
  const merges = pieces
    .slice(FIRST_PIECE)
    .sort((a, b) => b.score - a.score)
    .flatMap(({ text }) =>
      Array.from({ length: text.length }, (_, cut) => [text.slice(0, cut), text.slice(cut)]),
    )
    .filter((halves) => halves.every((half) => ids.has(half)))
    .map((halves) => halves.map(marked));
  const replace = (from: string, content: string): object => ({
    type: 'Replace',
    pattern: { String: from },
    content,
  });
  return bpeJson(namesOf(pieces), merges, {
    ...specialTokensJson(SPECIAL, BOS),
    normalizer: { type: 'Sequence', normalizers: [{ type: 'Prepend', prepend: '▁' }, replace(' ', '▁')] },
    decoder: {
      type: 'Sequence',
      decoders: [
        replace('▁', ' '),
        { type: 'ByteFallback' },
        { type: 'Fuse' },
        { type: 'Strip', content: ' ', start: 1, stop: 0 },
      ],
    },
  });
}

export function llama2cTokenizer(bytes: Uint8Array): Vocabulary {
  const { pieces, isWhole } = parse(asBuffer(bytes));
  if (!isWhole || pieces.length < FIRST_PIECE) throw new Error('it is cut short or damaged');
  const ids = new Map(pieces.slice(FIRST_PIECE).map(({ text }, i) => [text, FIRST_PIECE + i]));
  const intoWords = stretchesBy(ids.keys());
  const scores = Float64Array.from(ids.values(), (id) => pieces[id].score)
    .sort()
    .reverse();
  const rankByScore = new Map(Array.from(scores, (score, rank) => [score, rank]));
  const ranks = new Map([...ids].map(([part, id]) => [part, rankByScore.get(pieces[id].score)]));
  const joins: Joins<string> = {
    rankOf: (left, right) => ranks.get(left + right) ?? -1,
    joined: (left, right) => left + right,
  };
  const idsOf = (part: string): number | number[] =>
    ids.get(part) ?? Array.from(Buffer.from(part), (byte) => FIRST_BYTE + byte);
  const words = new WordCache((word) => joinedParts([...word], joins).flatMap(idsOf));

  function encode(given: string): number[] {
    const tokens: number[] = [];
    for (const word of intoWords(given && ` ${given}`)) words.append(word, tokens);
    return tokens;
  }

  function bytesOf(id: number, index: number, all: readonly number[]): Uint8Array {
    if (id < FIRST_PIECE) return id < FIRST_BYTE ? Buffer.alloc(0) : Uint8Array.of(id - FIRST_BYTE);
    return Buffer.from(all[index - 1] === BOS ? pieces[id].text.replace(/^ /, '') : pieces[id].text);
  }

  const names = namesOf(pieces);
  return {
    size: pieces.length,
    start: BOS,
    addsBos: true,
    stops: [BOS, EOS],
    encode,
    decode: (tokens) => textOf(Buffer.concat(tokens.map(bytesOf))),
    tokenOf: (id) => names[id],
    idOf: (token) => (names.includes(token) ? names.indexOf(token) : undefined),
    byteLengthOf: (id) => (id < pieces.length ? bytesOf(id, 0, []).length : 0),
    scores: Float32Array.from(pieces, ({ score }) => score),
    toJson: () => jsonOf(pieces, ids),
  };
}
