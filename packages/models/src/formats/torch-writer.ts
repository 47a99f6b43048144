// Writes what torch.load(weights_only=True) reads: a zip of a protocol 2 pickle and one storage per tensor.
import { asBuffer } from '@millrace/core/internal';
import { zipSync } from 'fflate';
import { sizeOf } from '../weights.js';

export class StoredTensor {
  constructor(
    readonly shape: readonly number[],
    readonly values: Float32Array | Float64Array | BigInt64Array,
  ) {}
}

export class Tuple {
  constructor(readonly items: readonly Pickled[]) {}
}

/** A bigint becomes an int and a number a float. */
export type Pickled =
  | null
  | boolean
  | bigint
  | number
  | string
  | StoredTensor
  | Tuple
  | Pickled[]
  | Map<string | bigint, Pickled>;

function storageName({ values }: StoredTensor): string {
  if (values instanceof Float32Array) return 'FloatStorage';
  return values instanceof Float64Array ? 'DoubleStorage' : 'LongStorage';
}

export function writeTorchFile(root: Pickled): Uint8Array {
  const pieces: Buffer[] = [];
  const storages: Record<string, Uint8Array> = {};
  const opcodes = (text: string): void => void pieces.push(Buffer.from(text, 'latin1'));
  const integers = (values: readonly number[]): Tuple => new Tuple(values.map(BigInt));
  /** Between a MARK and the opcode that collects the items. */
  const marked = (before: string, items: readonly Pickled[], after: string): void => {
    opcodes(`${before}(`);
    items.forEach(write);
    opcodes(after);
  };

  function writeTensor(tensor: StoredTensor): void {
    const { shape, values } = tensor;
    const key = String(Object.keys(storages).length);
    storages[`archive/data/${key}`] = asBuffer(values);
    opcodes('ctorch._utils\n_rebuild_tensor_v2\n('); // GLOBAL, MARK
    marked('', ['storage'], `ctorch\n${storageName(tensor)}\n`);
    [key, 'cpu', BigInt(values.length)].forEach(write);
    opcodes('tQ'); // TUPLE, BINPERSID
    [0n, integers(shape), integers(shape.map((_, axis) => sizeOf(shape.slice(axis + 1)))), false].forEach(
      write,
    );
    opcodes('ccollections\nOrderedDict\n)RtR'); // no backward hooks, then TUPLE, REDUCE
  }

  function write(value: Pickled): void {
    if (value === null) return opcodes('N');
    if (value instanceof StoredTensor) return writeTensor(value);
    if (value instanceof Tuple) return marked('', value.items, 't');
    if (value instanceof Map) return marked('}', [...value].flat(), 'u');
    if (Array.isArray(value)) return marked(']', value, 'e');
    if (typeof value === 'boolean') return opcodes(value ? '\x88' : '\x89');
    if (typeof value === 'number') {
      opcodes('G'); // BINFLOAT is big-endian
      pieces.push(asBuffer(Float64Array.of(value)).swap64());
    } else if (typeof value === 'string') {
      opcodes('X'); // BINUNICODE
      pieces.push(asBuffer(Uint32Array.of(Buffer.byteLength(value))), Buffer.from(value));
    } else {
      const isSmall = BigInt.asIntN(32, value) === value;
      opcodes(isSmall ? 'J' : '\x8a\x08'); // BININT, or LONG1 of 8 bytes
      pieces.push(asBuffer(BigInt64Array.of(value)).subarray(0, isSmall ? 4 : 8));
    }
  }

  opcodes('\x80\x02');
  write(root);
  opcodes('.');
  const about = { 'archive/byteorder': Buffer.from('little'), 'archive/version': Buffer.from('3\n') };
  return zipSync({ 'archive/data.pkl': Buffer.concat(pieces), ...about, ...storages }, { level: 0 });
}
