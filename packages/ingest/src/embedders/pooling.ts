// A backbone's output may be a vector for each place in the image. Their mean is the image's vector.

/**
 * The axis of the features in an output with a batch axis: [N, C, H, W], [N, H, W, C] or [N, tokens, C]. A square map
 * shows which it is, and any other is taken to be laid out as the input is.
 */
export function featureAxisOf(dims: readonly number[], channelsFirst: boolean): number | undefined {
  if (dims.length === 3) return 2;
  if (dims.length !== 4) return undefined;
  const [isFirst, isLast] = [dims[2] === dims[3], dims[1] === dims[2]];
  return (isFirst === isLast ? channelsFirst : isFirst) ? 1 : 3;
}

/** [N, features] */
export function pooled(values: Float32Array, dims: readonly number[], axis: number): Float32Array {
  const [rows, width] = [dims[0], dims[axis]];
  const places = values.length / rows / width;
  const [featureStep, placeStep] = axis === 1 ? [places, 1] : [1, width];
  return new Float32Array(rows * width).map((_, i) => {
    const first = (i - (i % width)) * places + (i % width) * featureStep;
    let total = 0;
    for (let place = 0; place < places; place++) total += values[first + place * placeStep];
    return total / places;
  });
}
