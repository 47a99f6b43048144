// What `millrace predict` gives for vectors.
import { encodeVectors, UserError } from '@millrace/core';
import { npyHeader } from '@millrace/ingest';
import type { embedding } from '@millrace/recipes';
import { formatFor, type Loaded, type Request, type Result } from '../presenter.js';
import { count, counted } from '../terminal.js';

/** What is printed is held in memory. A file is written as the vectors come. */
const MOST_PRINTED_VALUES = 2 ** 22;

type Blocks = AsyncIterable<Float32Array>;
type Shape = readonly [rows: number, width: number];

/** With the nine digits that tell any two float32 values apart. */
function rowsOf(block: Float32Array, width: number): number[][] {
  return Array.from({ length: block.length / width }, (_, row) =>
    Array.from(block.subarray(row * width, (row + 1) * width), (value) => Number(value.toPrecision(9))),
  );
}

const FORMATS: Record<string, (blocks: Blocks, shape: Shape) => AsyncIterable<Uint8Array | string>> = {
  async *'.npy'(blocks, shape) {
    yield npyHeader(shape);
    for await (const { buffer, byteOffset, byteLength } of blocks)
      yield new Uint8Array(buffer, byteOffset, byteLength);
  },
  '.parquet': (blocks, [, width]) => encodeVectors(blocks, width),
  async *'.csv'(blocks, [, width]) {
    for await (const block of blocks) yield `${rowsOf(block, width).join('\n')}\n`;
  },
};

export async function present(
  model: Loaded<typeof embedding>,
  { out, ...request }: Request,
): Promise<Result> {
  const encode = out && formatFor(out, FORMATS);
  const batches = model.predict(request)[Symbol.asyncIterator]();
  try {
    let batch = await batches.next();
    const [rows, width] = batch.done ? [0, 0] : batch.value.shape;
    async function* blocks(): Blocks {
      for (; !batch.done; batch = await batches.next()) yield batch.value.values;
    }
    if (out && encode) {
      await out.write(encode(blocks(), [rows, width]));
      return {
        json: { out: out.path, rows, width },
        text: () => `Wrote ${counted(rows, 'vector')} of width ${width} to ${out.path}.`,
      };
    }
    if (rows * width > MOST_PRINTED_VALUES)
      throw new UserError(`${count(rows)} vectors are too many to print. Use --out FILE.npy.`);
    const vectors: number[][] = [];
    for await (const block of blocks()) vectors.push(...rowsOf(block, width));
    return { json: { rows, width, vectors }, text: () => vectors.map(String) };
  } finally {
    await batches.return?.();
  }
}
