// A classifier as ONNX, with its encoding inside the graph, so that it takes raw values.
import { UserError } from '@millrace/core';
import {
  backboneFileName,
  backboneOf,
  type ImageEncoding,
  sha256,
  layoutOf,
  type TableEncoding,
} from '@millrace/core/internal';
import { OnnxGraph, type OnnxDimension } from '../formats/onnx.js';
import { type NamedArray, readWeights } from '../weights.js';
import { encodeThroughBackbone } from './backbone-onnx.js';
import type { Classifier } from './classifier.js';
import { blendTrees, encodeFields, encodeRamps } from './table-onnx.js';

const INPUT = 'input';

interface Encoded {
  /** The value that the first layer reads. */
  readonly value: string;
  /** Of one row of the graph's input. */
  readonly shape: OnnxDimension[];
  readonly metadata: Record<string, string>;
}

/** The input has the table's fields: numbers, categories' indices, words and parts of dates. NaN is a missing one. */
function encodeTable(graph: OnnxGraph, encoding: TableEncoding): Encoded {
  const { fields } = layoutOf(encoding.columns);
  return {
    value: encodeFields(graph, INPUT, encoding),
    shape: [fields.length],
    metadata: { columns: JSON.stringify(fields) },
  };
}

/** The input is [channels, height, width] from 0 to 1, as torchvision's `ToTensor` gives it. */
function encodeImages(
  graph: OnnxGraph,
  encoding: ImageEncoding,
  isForMlp: boolean,
  file?: Uint8Array,
): Encoded {
  const { height, width, channels, backbone } = encoding;
  if (backbone) {
    if (!file || sha256(file) !== backbone.sha256)
      throw new UserError(
        `This model's graph needs the bytes of its backbone, ${backboneFileName(backbone)}.`,
      );
    const value = encodeThroughBackbone(graph, INPUT, encoding, backbone, file);
    return { value, shape: [channels, height, width], metadata: {} };
  }
  const [mean, deviation] = (['mean', 'deviation'] as const).map((key) =>
    graph.weight(`encoding.${key}`, { shape: [channels, 1, 1], values: Float32Array.from(encoding[key]) }),
  );
  const scaled = graph.node('Div', [graph.node('Sub', [INPUT, mean]), deviation]);
  const value = isForMlp ? graph.node('Transpose', [scaled], { perm: [0, 2, 3, 1] }) : scaled;
  return { value, shape: [channels, height, width], metadata: {} };
}

/** One input, `input`, and the outputs `probabilities`, `logits` and `class`. The metadata names the classes. */
export async function classifierToOnnx(model: Classifier, backboneFile?: Uint8Array): Promise<Uint8Array> {
  const { encoding, config, parameters, layers, ensemble } = model;
  const graph = new OnnxGraph();
  const weights = await readWeights(parameters);
  const encoded =
    encoding.kind === 'table'
      ? encodeTable(graph, encoding)
      : encodeImages(graph, encoding, config.channels.length === 0, backboneFile);
  let x = ensemble ? encodeRamps(graph, encoded.value, ensemble) : encoded.value;
  for (const [i, { name, pool }] of layers.entries()) {
    const [weight, bias] = [`${name}.weight`, `${name}.bias`].map((key) =>
      graph.weight(key, weights.get(key) as NamedArray),
    );
    if (pool) {
      x = graph.node('Conv', [x, weight, bias], { pads: Array<number>(4).fill(config.kernelSize >> 1) });
      x = graph.node('MaxPool', [graph.node('Relu', [x])], {
        kernel_shape: [pool, pool],
        strides: [pool, pool],
      });
    } else {
      x = graph.linear(i === config.channels.length ? graph.node('Flatten', [x]) : x, weight, bias);
      if (i < layers.length - 1) x = graph.node('Relu', [x]);
    }
  }
  // A loop takes care of a backbone that is fixed to one image.
  const { batch: fixed = 1 } = backboneOf(encoding)?.input ?? {};
  const batch = fixed > 1 ? fixed : 'batch';
  const shape = [batch, encoding.classes.length];
  let deciding = x;
  if (ensemble) {
    x = await blendTrees(graph, x, encoded.value, ensemble);
    const values = await ensemble.offsetsInUse();
    deciding = graph.node('Add', [x, graph.weight('offsets', { shape: [values.length], values })]);
  }
  const named = graph.node('ArgMax', [deciding], { axis: 1, keepdims: 0 });
  return graph.encode({
    name: 'classifier',
    inputs: [{ name: INPUT, shape: [batch, ...encoded.shape] }],
    outputs: [
      { name: 'probabilities', shape, from: graph.node('Softmax', [x]) },
      { name: 'logits', shape, from: x },
      { name: 'class', shape: [batch], from: named, isIndex: true },
    ],
    metadata: { classes: JSON.stringify(encoding.classes), ...encoded.metadata },
  });
}
