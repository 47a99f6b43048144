// Unpacks zstd, which Node 20 cannot, with the reference library as WebAssembly.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { asBuffer } from '@millrace/core/lean';
import { Skip } from '../skip.js';

interface Library {
  readonly memory: { readonly buffer: ArrayBuffer };
  malloc(bytes: number): number;
  free(at: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  /** Gives 0 at the end of a frame, and an error's code negated. */
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

const [FRAME, SKIPPABLE_FRAME] = [0xfd2fb528, 0x184d2a5];
const BUFFER_BYTES = 2 ** 16;
/** ZSTD_inBuffer and ZSTD_outBuffer each hold an address, a size and a position. */
const CURSOR_BYTES = 12;
const FAULTS: Partial<Record<number, [Skip['reason'], string]>> = {
  10: ['corrupt', 'it has bytes that belong to no zstd frame'],
  16: ['too-large', 'its zstd window is over the limit of 128 MB: unpack it first, with zstd -d --long=31'],
  22: ['corrupt', 'its zstd checksum is wrong'],
  32: ['unreadable', 'it needs a zstd dictionary: unpack it first, with zstd -d -D'],
};

/** From the first four bytes. pzstd starts with a frame that holds no content. */
export function isZstd(bytes: Uint8Array): boolean {
  const magic = bytes.length < 4 ? 0 : asBuffer(bytes).readUInt32LE();
  return magic === FRAME || magic >>> 4 === SKIPPABLE_FRAME;
}

// TypeScript declares this only among the browser's types.
declare const WebAssembly: {
  Module: new (code: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: Library };
};

/**
 * `zstddec`'s methods pass over the library's errors, and its one instance belongs to whoever loads it first. So this
 * makes an instance of its own from the base64 in the package, whose version is pinned for that.
 */
function loadLibrary(): Library {
  const source = readFileSync(createRequire(import.meta.url).resolve('zstddec/stream'), 'utf8');
  const code = Buffer.from(source.split('const wasm = "')[1].split('"')[0], 'base64');
  const env = { emscripten_notify_memory_growth: (): void => {} };
  return new WebAssembly.Instance(new WebAssembly.Module(code), { env }).exports;
}

let loaded: Library | undefined;

/** One file's frames. Whatever is wrong with them is a `Skip`. */
export class ZstdStream {
  /** How many packed bytes are behind us. */
  reached = 0;
  private isWithinFrame = true;
  private readonly library = (loaded ??= loadLibrary());
  private readonly context = this.library.ZSTD_createDCtx();
  private readonly scratch = this.library.malloc(2 * (CURSOR_BYTES + BUFFER_BYTES));

  *add(packed: Uint8Array): Generator<Buffer> {
    const { library, scratch } = this;
    const input = scratch + 2 * CURSOR_BYTES;
    const output = input + BUFFER_BYTES;
    // Memory that has grown is a new buffer.
    const cursors = (): Uint32Array => new Uint32Array(library.memory.buffer, scratch, 6);
    for (let at = 0; at < packed.length; at += BUFFER_BYTES) {
      const part = packed.subarray(at, at + BUFFER_BYTES);
      new Uint8Array(library.memory.buffer).set(part, input);
      for (let [used, made] = [0, 0]; used < part.length || (made === BUFFER_BYTES && this.isWithinFrame);) {
        cursors().set([input, part.length, used, output, BUFFER_BYTES, 0]);
        const result = library.ZSTD_decompressStream(this.context, scratch + CURSOR_BYTES, scratch);
        if (result < 0) throw new Skip(...(FAULTS[-result] ?? ['corrupt', 'its zstd data is damaged']));
        this.reached += cursors()[2] - used;
        [used, made, this.isWithinFrame] = [cursors()[2], cursors()[5], result > 0];
        if (made > 0) yield Buffer.from(new Uint8Array(library.memory.buffer, output, made));
      }
    }
  }

  end(): void {
    if (this.isWithinFrame) throw new Skip('truncated', 'it is cut short');
  }

  close(): void {
    this.library.ZSTD_freeDCtx(this.context);
    this.library.free(this.scratch);
  }
}

export async function* zstdContent(
  packed: AsyncIterable<Uint8Array>,
): AsyncGenerator<{ bytes: Buffer; reached: number }> {
  const stream = new ZstdStream();
  try {
    for await (const chunk of packed)
      for (const bytes of stream.add(chunk)) yield { bytes, reached: stream.reached };
    stream.end();
  } finally {
    stream.close();
  }
}
