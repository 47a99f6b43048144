// GGUF, version 3: typed metadata, a table of tensors, and then each tensor's bytes at a multiple of 32.
import { asBuffer } from '@millrace/core/internal';
import { type NamedArray, sizeOf } from '../weights.js';
import { type Dtype, encodedPieces, ENCODINGS } from './encodings.js';

const [MAGIC, VERSION, ALIGNMENT] = ['GGUF', 3, 32];
const VALUE_TYPES = { uint32: 4, int32: 5, float32: 6, boolean: 7, string: 8, array: 9 };
const TENSOR_TYPES: Readonly<Record<Dtype, number>> = { f32: 0, f16: 1, q8_0: 8, bf16: 30 };

/** A bare number is a uint32. */
export type GgufValue =
  | string
  | boolean
  | number
  | { readonly float32: number }
  | { readonly int32: number }
  | readonly string[]
  | Int32Array
  | Float32Array;

/** Keys whose value is `undefined` are left out. */
export type GgufMetadata = Readonly<Record<string, GgufValue | undefined>>;

export interface GgufTensor {
  readonly name: string;
  readonly array: NamedArray;
  readonly dtype: Dtype;
}

const uint32 = (value: number): Buffer => asBuffer(Uint32Array.of(value));
const uint64 = (value: number): Buffer => asBuffer(BigUint64Array.of(BigInt(value)));
const string = (text: string): Buffer => Buffer.concat([uint64(Buffer.byteLength(text)), Buffer.from(text)]);
const paddingAfter = (bytes: number): number => (ALIGNMENT - (bytes % ALIGNMENT)) % ALIGNMENT;

function typed(value: GgufValue): Buffer[] {
  const type = (name: keyof typeof VALUE_TYPES): Buffer => uint32(VALUE_TYPES[name]);
  if (typeof value === 'string') return [type('string'), string(value)];
  if (typeof value === 'boolean') return [type('boolean'), Buffer.of(Number(value))];
  if (typeof value === 'number') return [type('uint32'), uint32(value)];
  if ('float32' in value) return [type('float32'), asBuffer(Float32Array.of(value.float32))];
  if ('int32' in value) return [type('int32'), asBuffer(Int32Array.of(value.int32))];
  const [element, bytes] = ArrayBuffer.isView(value)
    ? [type(value instanceof Int32Array ? 'int32' : 'float32'), asBuffer(value)]
    : [type('string'), Buffer.concat(value.map(string))];
  return [type('array'), element, uint64(value.length), bytes];
}

const bytesOf = ({ array, dtype }: GgufTensor): number =>
  (sizeOf(array.shape) / ENCODINGS[dtype].block) * ENCODINGS[dtype].bytes;

/** The file in order, one tensor at a time. */
export function* ggufPieces(metadata: GgufMetadata, tensors: readonly GgufTensor[]): Generator<Buffer> {
  const entries = Object.entries(metadata).flatMap(([key, value]) =>
    value === undefined ? [] : [Buffer.concat([string(key), ...typed(value)])],
  );
  const header = [
    Buffer.from(MAGIC),
    uint32(VERSION),
    uint64(tensors.length),
    uint64(entries.length),
    ...entries,
  ];
  let offset = 0;
  for (const tensor of tensors) {
    // GGUF lists the fastest axis first.
    const axes = tensor.array.shape.toReversed().map(uint64);
    header.push(
      string(tensor.name),
      uint32(axes.length),
      ...axes,
      uint32(TENSOR_TYPES[tensor.dtype]),
      uint64(offset),
    );
    offset += bytesOf(tensor) + paddingAfter(bytesOf(tensor));
  }
  const start = Buffer.concat(header);
  yield* [start, Buffer.alloc(paddingAfter(start.length))];
  for (const tensor of tensors) {
    yield* encodedPieces(tensor.name, tensor.array, tensor.dtype);
    yield Buffer.alloc(paddingAfter(bytesOf(tensor)));
  }
}
