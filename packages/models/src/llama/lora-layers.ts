// A Llama's layers under LoRA: the adapters are its only parameters. The base's matrices are held in bf16, and its
// gains and biases as they are.
import { UserError } from '@millrace/core';
import { ownVariable } from '@millrace/tensor';
import {
  type Adapter,
  frozenCrossEntropy,
  type FrozenLayer,
  frozenLookup,
  type FrozenMatrix,
  frozenMatrix,
  frozenProjections,
} from '@millrace/tensor/internal';
import type * as tf from '@tensorflow/tfjs';
import { toBf16 } from '../formats/element-types.js';
import { constant, initialParameters, type Parameter, uniform } from '../initial.js';
import { valuesOf, type Weights } from '../weights.js';
import { type LlamaConfig, llamaMisfit } from './config.js';
import type { LlamaLayers } from './layers.js';
import { adapterLayout, adapterNames, type LoraConfig } from './lora-config.js';

/** As in PEFT, A starts as a `Linear` does and B at zero, so the network starts as its base. */
const adapterParameters = (config: LlamaConfig, lora: LoraConfig): Parameter[] =>
  [...adapterLayout(config, lora)].map(([name, shape]) => [
    name,
    shape,
    name.includes('lora_A') ? uniform(1 / Math.sqrt(shape[1])) : constant(0),
  ]);

function frozenVariable(values: Float32Array, shape: readonly number[]): tf.Variable {
  return Object.assign(ownVariable(values, shape), { trainable: false });
}

/** [V, tokens], with a 1 where a row is that token's. It makes the tokens' differences an adapter like any other. */
function selectorOf(tokens: readonly number[], vocabulary: number): tf.Variable {
  const values = new Float32Array(vocabulary * tokens.length);
  tokens.forEach((id, i) => (values[id * tokens.length + i] = 1));
  return frozenVariable(values, [vocabulary, tokens.length]);
}

export function loraLayers(config: LlamaConfig, lora: LoraConfig, base: Weights, seed: number): LlamaLayers {
  const problem = llamaMisfit(config, base);
  if (problem) throw new UserError(`The base does not fit this network: ${problem}.`);
  const [matrices, vectors] = [new Map<string, FrozenMatrix>(), new Map<string, tf.Variable>()];
  for (const [name, array] of base) {
    const [rows, columns] = array.shape;
    if (array.shape.length === 1) vectors.set(name, frozenVariable(valuesOf(array), array.shape));
    else matrices.set(name, frozenMatrix(toBf16(valuesOf(array)), [rows, columns]));
  }
  const selector = lora.tokens.length > 0 ? selectorOf(lora.tokens, config.vocab_size) : undefined;
  const parameters = initialParameters(adapterParameters(config, lora), seed);
  const scale = lora.alpha / lora.rank;

  const adapters = new Map<string, Adapter>();
  for (const name of matrices.keys()) {
    const [down, up, rows] = Object.values(adapterNames(name)).map((own) => parameters.get(own));
    if (down && up) adapters.set(name, { down, up });
    else if (rows && selector) adapters.set(name, { down: rows, up: selector });
  }
  const layer = (name: string, bias?: string): FrozenLayer => ({
    weight: matrices.get(name) as FrozenMatrix,
    adapter: adapters.get(name),
    bias: bias === undefined ? undefined : vectors.get(bias),
  });
  return {
    parameters,
    frozen: [
      ...[...matrices.values()].map(({ stored }) => stored),
      ...vectors.values(),
      ...(selector ? [selector] : []),
    ],
    parametersOf: (weight) =>
      adapters.has(weight) ? (Object.values(adapters.get(weight) as Adapter) as tf.Variable[]) : [],
    gain: (name) => vectors.get(name) as tf.Variable,
    lookup: (table, tokens) => frozenLookup(layer(table).weight, tokens, adapters.get(table)),
    project: (input, weights, biases) =>
      frozenProjections(
        input,
        weights.map((weight, i) => layer(weight, biases?.[i])),
        scale,
      ),
    addProjected: (residual, input, weight) => frozenProjections(input, [layer(weight)], scale, residual)[0],
    logits: (states, head) => frozenProjections(states, [layer(head)], 1)[0],
    loss: (states, head, targets) =>
      frozenCrossEntropy(states, layer(head).weight, targets, adapters.get(head)),
  };
}
