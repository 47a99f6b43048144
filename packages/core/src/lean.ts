// The part of `internal.ts` that loads no large library, for worker threads. Not part of the public API either.
export { atPath, codeOf, messageOf } from './errors.js';
export { asBuffer } from './files.js';
export { DEFAULT_PLAYERS, PLAYERS_IN_WORDS, ranksOf } from './games/game.js';
export { permutation, randomFor } from './random.js';
export { parseJson } from './read-text.js';
export { sum } from './sum.js';
export { decodeText, notInEncoding } from './text-encoding.js';
