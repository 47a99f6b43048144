// Files of source vectors in, target vectors out, in the same order.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { UserError } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { openSourceVectors } from '@millrace/ingest/internal';
import type { EmbeddingConverter } from '@millrace/models';
import { valuesOf } from '@millrace/tensor/internal';
import type { PredictRequest } from '../recipe.js';

const ROWS_AT_ONCE = 512;

export interface VectorRequest extends PredictRequest {
  readonly sourceColumn?: string;
}

export interface VectorBlock {
  /** Some vectors, end to end. */
  readonly values: Float32Array;
  /** Of all the blocks together. */
  readonly shape: readonly [rows: number, width: number];
}

export async function* predict(
  network: EmbeddingConverter,
  { inputs = [], sourceColumn, encoding, acceptDamaged }: VectorRequest,
): AsyncGenerator<VectorBlock> {
  const { sourceWidth, targetWidth } = network.config;
  const { files, close } = await openSourceVectors(inputs, { column: sourceColumn, encoding, acceptDamaged });
  try {
    if (files.length === 0)
      throw new UserError('There is nothing to convert. Name a file of source vectors.');
    for (const { name, width } of files) {
      if (width !== sourceWidth)
        throw new UserError(
          `${name} holds vectors of width ${width}, but these weights convert vectors of width ${sourceWidth}.`,
        );
    }
    const shape = [sum(files.map((file) => file.rows)), targetWidth] as const;
    if (shape[0] === 0) throw new UserError(`There are no vectors in ${inputs.join(', ')}.`);
    for (const file of files) {
      for await (const block of file.blocks(ROWS_AT_ONCE)) {
        yield { values: await valuesOf(() => network.convert(block)), shape };
        await nextTurn();
      }
    }
  } finally {
    await close();
  }
}
