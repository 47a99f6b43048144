// The predict command for a converter: files of source vectors in, target vectors out, in the same order.
import { extname } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { UserError } from '@millrace/core';
import { asBuffer, encodeVectors, sum } from '@millrace/core/internal';
import { npyHeader, type Vectors, withSourceVectors } from '@millrace/ingest/internal';
import type { EmbeddingConverter } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import type { Prediction, PredictRequest } from '../model-entry.js';
import { count, counted } from '../terminal.js';

const ROWS_AT_ONCE = 512;
/** What is printed is held in memory. A file is written as the vectors come. */
const MOST_PRINTED_VALUES = 2 ** 22;

type Blocks = AsyncIterable<Float32Array>;
type Shape = readonly [rows: number, width: number];

async function* converted(network: EmbeddingConverter, files: readonly Vectors[]): Blocks {
  for (const file of files) {
    for await (const block of file.blocks(ROWS_AT_ONCE)) {
      yield await valuesOf(() => network.convert(block));
      await nextTurn();
    }
  }
}

/** With the nine digits that tell any two float32 values apart. */
function rowsOf(block: Float32Array, width: number): number[][] {
  return Array.from({ length: block.length / width }, (_, row) =>
    Array.from(block.subarray(row * width, (row + 1) * width), (value) => Number(value.toPrecision(9))),
  );
}

const FORMATS: Partial<Record<string, (blocks: Blocks, shape: Shape) => AsyncIterable<Uint8Array | string>>> =
  {
    async *'.npy'(blocks, shape) {
      yield npyHeader(shape);
      for await (const block of blocks) yield asBuffer(block);
    },
    '.parquet': (blocks, [, width]) => encodeVectors(blocks, width),
    async *'.csv'(blocks, [, width]) {
      for await (const block of blocks) yield `${rowsOf(block, width).join('\n')}\n`;
    },
  };

export async function predict(
  network: EmbeddingConverter,
  { inputs, out, sourceColumn, encoding, acceptDamaged }: PredictRequest & { readonly sourceColumn?: string },
): Promise<Prediction> {
  const { sourceWidth, targetWidth: width } = network.config;
  const extension = extname(out?.path ?? '').toLowerCase();
  const encode = FORMATS[extension];
  if (out !== undefined && !encode)
    throw new UserError(`--out ${out.path}: the name must end in ${Object.keys(FORMATS).join(', ')}.`);

  return withSourceVectors(inputs, { column: sourceColumn, encoding, acceptDamaged }, async (files) => {
    if (files.length === 0)
      throw new UserError('There is nothing to convert. Name a file of source vectors.');
    for (const { name, width } of files) {
      if (width !== sourceWidth)
        throw new UserError(
          `${name} holds vectors of width ${width}, but these weights convert vectors of width ${sourceWidth}.`,
        );
    }
    const rows = sum(files.map((file) => file.rows));
    if (rows === 0) throw new UserError(`There are no vectors in ${inputs.join(', ')}.`);
    if (!out && rows * width > MOST_PRINTED_VALUES)
      throw new UserError(`${count(rows)} vectors are too many to print. Use --out FILE.npy.`);
    if (out !== undefined && encode) {
      await out.write(encode(converted(network, files), [rows, width]));
      return {
        json: { out: out.path, rows, width },
        text: () => `Wrote ${counted(rows, 'vector')} of width ${width} to ${out.path}.`,
      };
    }
    const vectors: number[][] = [];
    for await (const block of converted(network, files)) vectors.push(...rowsOf(block, width));
    return { json: { rows, width, vectors }, text: () => vectors.map(String) };
  });
}
