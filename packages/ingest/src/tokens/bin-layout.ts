// How a token file holds its ids: by llm.c's or NumPy's header, by Megatron's index, or else by the look of its start.
import { LLAMA2C_LATER_MAGIC, llama2cHeader } from '@millrace/core/internal';
import { isLlama2cTokenizer } from './tokenizers/llama2c.js';

export const ID_TYPES = {
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
};
export type IdType = keyof typeof ID_TYPES;

export interface Layout {
  readonly type: IdType;
  readonly headerBytes: number;
  /** How many ids the header says there are. */
  readonly stated?: number;
  /** Nothing says what the type is but the ids themselves. */
  readonly isInferred?: boolean;
}

type Refuse = (cause: string) => never;

/** As much as a layout is chosen from. */
export const START_BYTES = 2 ** 14;
/** Fewer bytes show no pattern. */
const FEWEST_TELLING_BYTES = 32;
const NUMPY_MAGIC = '\x93NUMPY';
const MEGATRON = { magic: 'MMIDIDX\0\0', typeAt: 17 };
const MEGATRON_TYPES: Partial<Record<number, IdType>> = {
  1: 'uint8',
  3: 'int16',
  4: 'int32',
  5: 'int64',
  8: 'uint16',
};
const HEADER_BYTES = 1024;
/** By llm.c's magic number. */
const TOKEN_FILES: Record<number, { version: number; type: IdType } | undefined> = {
  20240520: { version: 1, type: 'uint16' },
  20240801: { version: 7, type: 'uint32' },
};
const OTHER_FILES: Record<number, string | undefined> = {
  20240522: "llm.c's multiple-choice evaluation",
  20240326: 'an llm.c model',
  20240803: 'an llm.c model or its state',
  20240327: "an llm.c model's state",
  20240328: 'an llm.c tokenizer',
  0x04034b50: "a zip file, such as PyTorch's weights",
  0x46554747: 'a GGUF model',
};

function otherContent(head: Buffer): string | undefined {
  if (head.length < 8) return undefined;
  if (llama2cHeader(head) || head.toString('latin1', 0, 4) === LLAMA2C_LATER_MAGIC) return 'a llama2.c model';
  if (/^[\t\n\r -~]{64,}$/.test(head.toString('latin1')))
    return 'text, such as a Git LFS pointer or an error page';
  if (isLlama2cTokenizer(head)) return 'a llama2.c tokenizer, which belongs after --tokenizer';
  return OTHER_FILES[head.readInt32LE(0)];
}

/** From the start of the .idx file beside a .bin. */
export function typeInIndex(start: Buffer): IdType | undefined {
  return start.toString('latin1').startsWith(MEGATRON.magic)
    ? MEGATRON_TYPES[start[MEGATRON.typeAt]]
    : undefined;
}

function numpyLayout(start: Buffer, refuse: Refuse): Layout {
  const headerBytes =
    start.length < 12 ? Infinity : start[6] < 2 ? 10 + start.readUInt16LE(8) : 12 + start.readUInt32LE(8);
  const header = headerBytes <= start.length ? start.toString('latin1', 0, headerBytes) : '';
  const shape = /'shape'\s*:\s*\(([\d\s,]*)\)/.exec(header)?.[1].match(/\d+/g)?.map(Number);
  if (!shape) refuse('its NumPy header is damaged or cut short');
  const [, sign, bytes] = /'descr'\s*:\s*'[<|]([iu])([1248])'/.exec(header) ?? [];
  const type = `${sign === 'u' ? 'u' : ''}int${8 * Number(bytes)}`;
  if (!(type in ID_TYPES)) refuse('it is a NumPy array of something other than little-endian integers');
  if (/'fortran_order'\s*:\s*True/.test(header))
    refuse('it is a NumPy array in Fortran order. Save it in C order');
  return { type: type as IdType, headerBytes, stated: shape.reduce((count, length) => count * length) };
}

/** Ids stay below 2^20, so read as uint16, the upper part of a wider id is below 16 and mostly 0. */
function inferredType(start: Buffer, refuse: Refuse): IdType {
  if (start.length < FEWEST_TELLING_BYTES) return 'uint16';
  const every = (step: number, from: number): number[] =>
    Array.from({ length: Math.floor(start.length / (2 * step)) }, (_, i) =>
      start.readUInt16LE(2 * (step * i + from)),
    );
  const [lower, upper] = [every(2, 0), every(2, 1)];
  const isZero = (value: number): boolean => value === 0;
  const isSmall = (value: number): boolean => value < 16;
  const areAlike = upper.every(isZero) ? lower.every(isZero) : lower.every(isSmall);
  if (areAlike || !upper.every(isSmall)) return 'uint16';
  if (upper.filter(isZero).length < upper.length / 2)
    refuse('its ids could be 16 or 32 bits wide. Say which with --dtype uint16 or --dtype uint32');
  return [...every(4, 2), ...every(4, 3)].every(isZero) ? 'int64' : 'uint32';
}

/** `given` is for a file with no header. */
export function layoutOf(start: Buffer, given: IdType | undefined, refuse: Refuse): Layout {
  if (start.toString('latin1', 0, NUMPY_MAGIC.length) === NUMPY_MAGIC) return numpyLayout(start, refuse);
  const other = given !== 'uint8' && otherContent(start.subarray(0, HEADER_BYTES));
  if (other) refuse(`it is ${other}. Leave it out of the inputs`);
  const known = start.length >= 4 ? TOKEN_FILES[start.readInt32LE(0)] : undefined;
  if (!known) return { type: given ?? inferredType(start, refuse), headerBytes: 0, isInferred: !given };
  if (start.length < HEADER_BYTES) refuse('its llm.c header is cut short');
  if (start.readInt32LE(4) !== known.version)
    refuse(`its llm.c header has version ${start.readInt32LE(4)}, not ${known.version}`);
  return { type: known.type, headerBytes: HEADER_BYTES, stated: start.readInt32LE(8) };
}
