// Reads what torch.save writes: a zip of a pickle and its tensors' storages. The pickle can name only the few
// constructors listed here, each of which makes plain data; any other name makes a blank. Nothing from the file runs.
import { crc32 } from 'node:zlib';
import pickleparser from 'pickleparser';
import yauzl from 'yauzl';
import { z } from 'zod';
import { type NamedArray, sizeOf } from '../weights.js';
import { ELEMENT_TYPES, type ElementType, floatsOf, viewOf } from './element-types.js';

/** torch.save does not compress, and views of one storage are few. More than this is not a real file. */
const MOST_GROWTH = 16;
const MAX_AXES = 8;

const count = z.int().nonnegative();
const storageIdSchema = z.tuple([z.literal('storage'), z.unknown(), z.string()], z.unknown());
const layoutSchema = z
  .tuple([count, z.array(count).max(MAX_AXES), z.array(count)])
  .refine(([, shape, strides]) => shape.length === strides.length);

export class TorchTensor implements NamedArray {
  constructor(
    readonly shape: readonly number[],
    readonly values: Float32Array,
  ) {}
}

class Storage {
  constructor(
    readonly type: ElementType,
    readonly bytes: Uint8Array,
  ) {}
}

/** Stands for an object of a class that is not read, and takes whatever the pickle puts into it. */
class Blank extends Map<unknown, unknown> {
  push(): void {}
  add(): void {}
  __setstate__(): void {}
}

export function isZip(bytes: Buffer): boolean {
  return bytes.toString('latin1', 0, 4) === 'PK\x03\x04';
}

function gather({ type, bytes }: Storage, offset: number, shape: number[], strides: number[]): Float32Array {
  const [start, end] = [offset * type.bytes, (offset + sizeOf(shape)) * type.bytes];
  const isContiguous = shape.every((_, axis) => strides[axis] === sizeOf(shape.slice(axis + 1)));
  if (isContiguous && end <= bytes.length) return floatsOf(bytes.subarray(start, end), type);
  const view = viewOf(bytes);
  const values = new Float32Array(sizeOf(shape));
  for (let i = 0; i < values.length; i++) {
    let at = offset;
    for (let axis = shape.length - 1, rest = i; axis >= 0; rest = Math.floor(rest / shape[axis--])) {
      at += (rest % shape[axis]) * strides[axis];
    }
    if (!((at + 1) * type.bytes <= bytes.length))
      throw new Error('a tensor reaches past the end of its storage');
    values[i] = type.read(view, at);
  }
  return values;
}

async function unzip(bytes: Buffer, spend: (size: number) => void): Promise<Map<string, Buffer>> {
  const members = new Map<string, Buffer>();
  const zip = await yauzl.fromBufferPromise(bytes).catch(() => {
    throw new Error('it is damaged or cut short');
  });
  for await (const entry of zip.eachEntry()) {
    spend(entry.uncompressedSize);
    const content = Buffer.concat((await (await zip.openReadStreamPromise(entry)).toArray()) as Buffer[]);
    // PyTorch can be told to write 0 in place of checksums.
    if (entry.crc32 !== 0 && entry.crc32 !== crc32(content))
      throw new Error(`the checksum of ${entry.fileName} in it is wrong`);
    members.set(entry.fileName, content);
  }
  return members;
}

/** The parser warns of each integer above 2^53, such as a data loader's seed. None of them is used. */
function withoutWarnings<T>(work: () => T): T {
  const { warn } = console;
  console.warn = () => {};
  try {
    return work();
  } finally {
    console.warn = warn;
  }
}

/**
 * Dictionaries become Maps, tuples arrays, and tensors `TorchTensor`s. Only a Lightning checkpoint may hold anything
 * else, since it keeps the state of its callbacks and data loaders beside the weights.
 */
export async function readTorchFile(bytes: Buffer): Promise<unknown> {
  let allowance = MOST_GROWTH * bytes.length;
  const spend = (size: number): void => {
    if ((allowance -= size) < 0) throw new Error(`it unpacks to more than ${MOST_GROWTH} times its size`);
  };
  const members = await unzip(bytes, spend);
  const pickle = [...members].find(([name]) => /^[^/]*\/data\.pkl$/.test(name));
  if (!pickle) throw new Error('it is a zip file, but not one from torch.save');
  const folder = pickle[0].slice(0, -'data.pkl'.length);
  const storageTypes = new Map<unknown, ElementType>();
  let unread: string | undefined;

  function resolveName(module: string, name: string): (...args: unknown[]) => unknown {
    const fullName = `${module}.${name}`;
    if (fullName === 'collections.OrderedDict') return () => new Map();
    if (fullName === 'torch._utils._rebuild_parameter') return (tensor) => tensor;
    if (fullName === 'torch._utils._rebuild_tensor_v2') {
      return (storage, ...rest) => {
        if (storage instanceof Blank) return storage;
        const layout = layoutSchema.safeParse(rest.slice(0, 3)).data;
        if (!(storage instanceof Storage) || !layout) throw new Error('a tensor is damaged');
        spend(4 * sizeOf(layout[1]));
        return new TorchTensor(layout[1], gather(storage, ...layout));
      };
    }
    const type = ELEMENT_TYPES.find(({ torchStorage }) => fullName === `torch.${torchStorage}`);
    // Not an arrow, since a pickle may call it with `new`.
    const token = function (): Blank {
      return new Blank();
    };
    if (type) storageTypes.set(token, type);
    else unread ??= fullName;
    return token;
  }

  function resolveStorage(id: unknown): Storage | Blank {
    const [, token, key] = storageIdSchema.safeParse(id).data ?? [];
    const [type, content] = [storageTypes.get(token), members.get(`${folder}data/${key}`)];
    if (!type && content && unread) return new Blank();
    if (!type || !content) throw new Error("a tensor's storage is missing");
    return new Storage(type, content);
  }

  const parser = new pickleparser.Parser({
    nameResolver: { resolve: resolveName },
    persistentResolver: { resolve: resolveStorage },
    unpicklingTypeOfDictionary: 'Map',
  });
  const root = withoutWarnings(() => parser.parse(pickle[1]));
  if (unread && !(root instanceof Map && root.has('state_dict')))
    throw new Error(`it holds a ${unread}, and only float and int64 tensors and plain data are read`);
  return root;
}
