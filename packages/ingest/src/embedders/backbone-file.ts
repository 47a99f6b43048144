// A backbone's ONNX file in the form that shards and runs keep: whole in one file, and with its features as an output.
import { existsSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, isAbsolute, join, normalize, sep } from 'node:path';
import { UserError } from '@millrace/core';
import type { GraphProto, ModelProto, NodeProto, TensorProto } from 'onnx-buf';
import { isPyTorchName } from '../pairs/torchscript.js';
import type { EmbedderOptions } from './preprocessing.js';

/** Protocol Buffers' limit. */
const MOST_BYTES = 2 ** 31 - 2 ** 20;
const SOFTMAXES = ['Softmax', 'LogSoftmax'];
const RESHAPINGS = ['Identity', 'Cast', 'Reshape', 'Flatten', 'Squeeze'];

export interface BackboneFile {
  readonly bytes: Uint8Array;
  /** The value that is taken as the features. */
  readonly output: string;
  readonly skipsSoftmax: boolean;
}

function* tensorsIn({
  node,
  initializer = [],
}: {
  node: NodeProto[];
  initializer?: TensorProto[];
}): Generator<TensorProto> {
  yield* initializer;
  for (const { t, tensors, g, graphs } of node.flatMap(({ attribute }) => attribute)) {
    yield* t ? [t] : tensors;
    for (const graph of g ? [g] : graphs) yield* tensorsIn(graph);
  }
}

function requireOneFile(path: string, bytes: number): void {
  if (bytes > MOST_BYTES) throw new UserError(`${path} has more than the limit of 2 GB of weights.`);
}

/** Takes in the weights that lie in files beside the model. Says whether there were any. */
async function inlineWeights(path: string, graph: GraphProto, { functions }: ModelProto): Promise<boolean> {
  const external = [graph, ...functions]
    .flatMap((part) => [...tensorsIn(part)])
    .filter(({ externalData }) => externalData.length > 0);
  const files = new Map<string, Buffer>();
  let total = statSync(path).size;
  for (const tensor of external) {
    const stated = new Map(tensor.externalData.map(({ key, value }) => [key, value]));
    const name = normalize(stated.get('location') ?? '');
    if (isAbsolute(name) || name.split(sep)[0] === '..')
      throw new UserError(`${path} names weights outside its folder, in ${name}. Export it again.`);
    const file = join(dirname(path), name);
    if (!existsSync(file)) throw new UserError(`${path} has its weights in ${file}, which is missing.`);
    if (!files.has(file)) {
      requireOneFile(path, (total += statSync(file).size));
      files.set(file, await readFile(file));
    }
    const [bytes, offset] = [files.get(file) as Buffer, Number(stated.get('offset') ?? 0)];
    const end = stated.has('length') ? offset + Number(stated.get('length')) : bytes.length;
    if (!(end <= bytes.length)) throw new UserError(`${file} is cut short: ${path} needs more of it.`);
    Object.assign(tensor, { rawData: bytes.subarray(offset, end), externalData: [], dataLocation: 0 });
  }
  return external.length > 0;
}

/** The logits, if `name` is a classifier's probabilities. Those are nearly all 0, and make poor features. */
function beforeSoftmax(graph: GraphProto, name: string): string | undefined {
  const node = graph.node.find(({ output }) => output.includes(name));
  if (node && SOFTMAXES.includes(node.opType)) return node.input[0];
  return node && RESHAPINGS.includes(node.opType) ? beforeSoftmax(graph, node.input[0]) : undefined;
}

/** A file that needs no change keeps its bytes, so a kept backbone can be given again. */
export async function readBackboneFile({
  model: path,
  output: given,
}: EmbedderOptions): Promise<BackboneFile> {
  if (isPyTorchName(path))
    throw new UserError(
      `${path} is a PyTorch file, and a backbone is an ONNX one. Export it with torch.onnx.export.`,
    );
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new UserError(`--backbone ${path}: there is no such file.`);
  requireOneFile(path, statSync(path).size);
  const [{ create, fromBinary, toBinary }, onnx] = await Promise.all([
    import('@bufbuild/protobuf'),
    import('onnx-buf'),
  ]);
  const bytes = await readFile(path);
  let model: ModelProto | undefined;
  try {
    model = fromBinary(onnx.ModelProtoSchema, bytes);
  } catch {
    // It is refused below, as a file that parses to no graph is.
  }
  const graph = model?.graph;
  if (!model || !graph?.output.length) throw new UserError(`${path} is not an ONNX model, or is cut short.`);
  const outputs = graph.output.map(({ name }) => name);
  const logits = given === undefined ? beforeSoftmax(graph, outputs[0]) : undefined;
  const output = given ?? logits ?? outputs[0];
  const isInner = !outputs.includes(output);
  if (isInner) {
    if (!graph.node.some((node) => node.output.includes(output)))
      throw new UserError(
        `${path} has no output or inner value "${output}". Its outputs are ${outputs.join(', ')}.`,
      );
    graph.output = [create(onnx.ValueInfoProtoSchema, { name: output })];
  }
  const isChanged = (await inlineWeights(path, graph, model)) || isInner;
  return {
    bytes: isChanged ? toBinary(onnx.ModelProtoSchema, model) : bytes,
    output,
    skipsSoftmax: logits !== undefined,
  };
}
