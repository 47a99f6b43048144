// A backbone inside a classifier's graph. These operators mean the same in every set from 7 on, since the graph takes
// on the backbone's set: converting a model to another can change it.
import type { BackboneEncoding, ImageEncoding } from '@millrace/core/internal';
import type { OnnxGraph } from '../formats/onnx.js';

const LUMA = [0.299, 0.587, 0.114];

/** From RGB between 0 and 1 to the backbone's channels, order and scale, as one 1 x 1 convolution. */
function scaled(graph: OnnxGraph, pixels: string, { scaling, input }: BackboneEncoding): string {
  const { order, top, mean, std } = scaling;
  const channels = Array.from({ length: input.channels }, (_, channel) => {
    const [from, divisor] = [order === 'bgr' ? 2 - channel : channel, std.at(channel) ?? std[0]];
    const shares = input.channels === 1 ? LUMA : LUMA.map((_, i) => Number(i === from));
    return {
      weights: shares.map((share) => (share * top) / divisor),
      bias: -(mean.at(channel) ?? mean[0]) / divisor,
    };
  });
  const weight = {
    shape: [channels.length, 3, 1, 1],
    values: Float32Array.from(channels.flatMap(({ weights }) => weights)),
  };
  const bias = { shape: [channels.length], values: Float32Array.from(channels, (channel) => channel.bias) };
  const x = graph.node('Conv', [
    pixels,
    graph.weight('pixels.weight', weight),
    graph.weight('pixels.bias', bias),
  ]);
  return input.channels_first ? x : graph.node('Transpose', [x], { perm: [0, 2, 3, 1] });
}

/** From pixels [batch, 3, height, width] to the first dense layer's input. */
export function encodeThroughBackbone(
  graph: OnnxGraph,
  pixels: string,
  { mean, deviation }: ImageEncoding,
  backbone: BackboneEncoding,
  model: Uint8Array,
): string {
  const { input, output, pooling, length, roots } = backbone;
  let x = graph.include(scaled(graph, pixels, backbone), {
    model,
    output,
    prefix: 'backbone/',
    eachRow: input.batch === 1,
  });
  if (pooling) {
    const places = [1, 2, 3].filter((axis) => axis < pooling.rank && axis !== pooling.axis);
    x = graph.node('GlobalAveragePool', [
      graph.node('Transpose', [x], { perm: [0, pooling.axis, ...places] }),
    ]);
  }
  x = graph.node('Reshape', [x, graph.integers([-1, length])]);
  if (roots) x = graph.node('Sqrt', [graph.node('Relu', [x])]);
  const centre = graph.weight('encoding.mean', { shape: [length], values: Float32Array.from(mean) });
  return graph.node('Div', [graph.node('Sub', [x, centre]), graph.scalar(deviation[0])]);
}
