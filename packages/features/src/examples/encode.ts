// Applies an encoding to raw rows and pixels.
import { type DenseRows, type Encoding, inputShapeOf } from '@millrace/core';
import type { ImageEncoding } from '@millrace/core/internal';
import { rowWriter, type Value } from './encode-row.js';

export type { Value };

/** A row's values in the order of the encoding's columns, an image's bytes [height, width, channels], or its backbone's vector. */
export type Example = ArrayLike<Value>;

/** Writes all the examples' inputs into zeros, `width` for each. */
type WriteAll = (examples: readonly Example[], inputs: Float32Array, width: number) => void;

function lookUp(table: Float32Array, bytes: Uint8Array, first: number, step: number, to: Float32Array): void {
  for (let i = first, end = bytes.length; i < end; i += step) to[i] = table[bytes[i]];
}

function pixelWriter({ channels, mean, deviation }: ImageEncoding): WriteAll {
  const scaled = mean.map((_, channel) =>
    Float32Array.from({ length: 256 }, (_, byte) => (byte / 255 - mean[channel]) / deviation[channel]),
  );
  let gathered = new Uint8Array();
  return (images, inputs, width) => {
    if (gathered.length < inputs.length) gathered = new Uint8Array(inputs.length);
    // Shuffled images lie all over memory, and a plain copy waits for it least.
    images.forEach((pixels, i) => gathered.set(pixels as ArrayLike<number>, i * width));
    const bytes = gathered.subarray(0, inputs.length);
    scaled.forEach((table, channel) => lookUp(table, bytes, channel, channels, inputs));
  };
}

function vectorWriter({ mean, deviation: [deviation], backbone }: ImageEncoding): WriteAll {
  const roots = backbone?.roots;
  return (vectors, inputs, width) => {
    vectors.forEach((vector, row) => {
      for (let i = 0; i < width; i++) {
        const value = vector[i] as number;
        inputs[row * width + i] = ((roots ? Math.sqrt(Math.max(0, value)) : value) - mean[i]) / deviation;
      }
    });
  };
}

/** A function from raw examples to a network's input. A category that training did not see gives zeros. */
export function encoderOf(encoding: Encoding): (examples: readonly Example[]) => DenseRows {
  const shape = inputShapeOf(encoding);
  const width = shape.reduce((size, length) => size * length);
  const isTable = encoding.kind === 'table';
  const write = isTable
    ? rowWriter(encoding.columns)
    : (encoding.backbone ? vectorWriter : pixelWriter)(encoding);
  const length = isTable ? encoding.columns.length : width;
  return (examples) => {
    const misfit = examples.find((example) => example.length !== length);
    if (misfit) throw new RangeError(`An example must have ${length} values, not ${misfit.length}.`);
    const values = new Float32Array(examples.length * width);
    write(examples, values, width);
    return { values, shape: [examples.length, ...shape] };
  };
}
