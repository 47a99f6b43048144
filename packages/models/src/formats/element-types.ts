// The element types that weights files store. All are read as float32, the only float that tfjs has.
import { asBuffer } from '@millrace/core/internal';

export interface ElementType {
  readonly safetensors: string;
  readonly torchStorage: string;
  readonly bytes: number;
  read(view: DataView, index: number): number;
}

function fromHalf(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

const word = new DataView(new ArrayBuffer(4));

/** A bfloat16 is the upper half of a float32. */
function fromBrainFloat(bits: number): number {
  word.setUint16(0, bits);
  return word.getFloat32(0);
}

/** Signed, since arithmetic on words past 2^31 would be done in doubles. */
export const bitsOf = ({ buffer, byteOffset, length }: Float32Array): Int32Array =>
  new Int32Array(buffer, byteOffset, length);

export function fromBf16(halves: Uint16Array): Float32Array {
  const bits = new Int32Array(halves.length);
  for (let i = 0; i < bits.length; i++) bits[i] = halves[i] << 16;
  return new Float32Array(bits.buffer);
}

/** Rounds to the nearest, and a tie to the even one, as PyTorch does. */
export function toBf16(values: Float32Array): Uint16Array {
  const [bits, halves] = [bitsOf(values), new Uint16Array(values.length)];
  for (let i = 0; i < bits.length; i++) halves[i] = (bits[i] + 0x7fff + ((bits[i] >>> 16) & 1)) >>> 16;
  return halves;
}

export const ELEMENT_TYPES: readonly ElementType[] = [
  {
    safetensors: 'F32',
    torchStorage: 'FloatStorage',
    bytes: 4,
    read: (view, i) => view.getFloat32(4 * i, true),
  },
  {
    safetensors: 'F64',
    torchStorage: 'DoubleStorage',
    bytes: 8,
    read: (view, i) => view.getFloat64(8 * i, true),
  },
  {
    safetensors: 'F16',
    torchStorage: 'HalfStorage',
    bytes: 2,
    read: (view, i) => fromHalf(view.getUint16(2 * i, true)),
  },
  {
    safetensors: 'BF16',
    torchStorage: 'BFloat16Storage',
    bytes: 2,
    read: (view, i) => fromBrainFloat(view.getUint16(2 * i, true)),
  },
  {
    safetensors: 'I64',
    torchStorage: 'LongStorage',
    bytes: 8,
    read: (view, i) => Number(view.getBigInt64(8 * i, true)),
  },
];

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

let halfTable: Float32Array | undefined;

/** The elements in `bytes`, which need not be aligned, written to `values`. */
export function floatsOf(
  bytes: Uint8Array,
  type = ELEMENT_TYPES[0],
  values: Float32Array = new Float32Array(bytes.length / type.bytes),
): Float32Array {
  const [view, bits, { length }] = [viewOf(bytes), bitsOf(values), values];
  // Published models come in the first three, by the billion.
  if (type.safetensors === 'F32') asBuffer(values).set(bytes);
  else if (type.safetensors === 'BF16')
    for (let i = 0; i < length; i++) bits[i] = view.getUint16(2 * i, true) << 16;
  else if (type.safetensors === 'F16') {
    const table = (halfTable ??= new Float32Array(2 ** 16).map((_, half) => fromHalf(half)));
    for (let i = 0; i < length; i++) values[i] = table[view.getUint16(2 * i, true)];
  } else for (let i = 0; i < length; i++) values[i] = type.read(view, i);
  return values;
}
