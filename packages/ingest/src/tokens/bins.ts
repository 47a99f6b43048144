// Token files: bare ids (llama2.c, nanoGPT, Megatron), or ids after llm.c's or NumPy's header.
import { UserError } from '@millrace/core';
import { peek } from '../inputs/content.js';
import { ID_TYPES, type IdType, type Layout, layoutOf, START_BYTES } from './bin-layout.js';

export type Ids = Uint16Array | Uint32Array;

export interface BinOptions {
  /** For a file with no header. */
  readonly type?: IdType;
  onLayout?(layout: Layout): void;
}

/** A negative or huge id comes out as one that is too large for any vocabulary. */
function idsIn(bytes: ArrayBuffer, type: IdType): Ids {
  const values = new ID_TYPES[type](bytes);
  if (values instanceof Uint16Array || values instanceof Uint32Array) return values;
  if (!(values instanceof BigInt64Array || values instanceof BigUint64Array)) return new Uint32Array(values);
  const halves = new Uint32Array(bytes);
  return new Uint32Array(values.length).map((_, i) => (halves[2 * i + 1] === 0 ? halves[2 * i] : -1));
}

/** A file's ids, a chunk at a time. */
export async function* readBin(
  source: string,
  bytes: AsyncIterable<Uint8Array>,
  options: BinOptions = {},
): AsyncGenerator<Ids> {
  function refuse(cause: string): never {
    throw new UserError(`${source} cannot be read as tokens: ${cause}.`);
  }
  const { start, whole } = await peek(bytes, START_BYTES);
  const layout = layoutOf(start, options.type, refuse);
  options.onLayout?.(layout);
  const width = ID_TYPES[layout.type].BYTES_PER_ELEMENT;
  let [held, count, header] = [Buffer.alloc(0), 0, layout.headerBytes];
  for await (const chunk of whole) {
    held = Buffer.concat([held, chunk.subarray(header)]);
    header = Math.max(0, header - chunk.length);
    const aligned = new Uint8Array(held.length - (held.length % width));
    held = held.subarray(held.copy(aligned));
    count += aligned.length / width;
    yield idsIn(aligned.buffer, layout.type);
  }
  const { stated = count } = layout;
  if (stated !== count) refuse(`its header states ${stated} tokens, but it holds ${count}`);
  if (held.length > 0)
    refuse(
      `it has ${width === 2 ? 'an odd number of bytes' : 'bytes left over'}, and each id takes ${width}. It may be cut short`,
    );
  if (count === 0) refuse('it is empty');
}
