// Has the layers of tf.layers run a fused operation where one matches. They keep their own code on any other backend,
// for any setting that is not covered here, and for a second derivative, which a fused operation lacks.
// tfjs's version is pinned, so their private members stay as they are.
import * as tf from '@tensorflow/tfjs';
import { type Dropout, dropout, dropoutFactors } from '../ops/dropout.js';
import { run } from '../ops/operation.js';
import { Recurrent } from '../ops/recurrent.js';
import { currentMachine } from '../primitives/primitives.js';
import { eachStep } from '../replay/each-step.js';
import { cellNamed } from './cells.js';
import { normalNoise } from './random.js';
import { isNested } from './second-derivatives.js';

type Tensor = tf.Tensor;

interface Arguments {
  readonly training?: boolean | null;
  readonly mask?: Tensor | Tensor[] | null;
  readonly initialState?: Tensor[] | null;
}

interface Weight {
  read(): Tensor;
}

interface Applied extends tf.serialization.Serializable {
  apply(x: Tensor): Tensor;
}

const classNamed = (name: string): { prototype: object } | undefined =>
  tf.serialization.SerializationMap.getMap().classNameMap[name]?.[0];

/** A subclass may compute something else under the same name. */
const builtInName = (value: tf.serialization.Serializable): string =>
  Object.getPrototypeOf(value) === classNamed(value.getClassName())?.prototype ? value.getClassName() : '';

type Call<Layer> = (this: Layer, inputs: Tensor | Tensor[], given?: Arguments | null) => Tensor | Tensor[];

/** The layer's own `call` still runs where `fused` gives nothing. */
function replaceCall<Layer>(
  className: string,
  fused: (layer: Layer, x: Tensor, given: Arguments) => Tensor | Tensor[] | undefined,
): void {
  const prototype = classNamed(className)?.prototype as { call: Call<Layer> };
  const own = prototype.call;
  prototype.call = function (inputs, given) {
    const [x, ...others] = [inputs].flat();
    const suits = currentMachine() && others.length === 0 && x.dtype === 'float32' && x.size > 0;
    return (suits && tf.tidy(() => fused(this, x, given ?? {}))) || own.call(this, inputs, given);
  };
}

/** Math.random is where tfjs's own dropout gets its seed, and what a run seeds. */
function ruleOf(rate: number, seed?: number): Dropout {
  const { random } = Math;
  return eachStep({ rate }, () => ({ seed: (seed ?? random() * 2 ** 32) >>> 0 }));
}

const drops = (rate: number, training: Arguments['training']): boolean =>
  Boolean(training) && rate > 0 && rate < 1;

interface DropoutLayer {
  readonly rate: number;
  readonly seed?: number | null;
  readonly noiseShape?: number[] | null;
  getNoiseShape(x: Tensor): number[] | null | undefined;
}

/** tfjs's formula, in which a dropped value becomes SELU's limit with its sign changed. */
function alphaDropped(x: Tensor, { rate, noiseShape }: DropoutLayer): Tensor {
  const limit = -tf.backend_util.SELU_SCALEALPHA;
  const kept = dropoutFactors(noiseShape ?? x.shape, ruleOf(rate)).sign();
  const gain = ((1 - rate) * (1 + rate * limit ** 2)) ** -0.5;
  return x
    .mul(kept)
    .add(kept.sub(1).mul(limit))
    .mul(gain)
    .sub(gain * limit * rate);
}

interface ConvolutionLayer {
  readonly kernel: Weight;
  readonly bias?: Weight | null;
  readonly activation: Applied;
  readonly strides: [number, number];
  readonly dilationRate: number | [number, number];
  readonly padding: string;
  readonly dataFormat: string;
}

interface NormLayer {
  readonly axis: number[];
  readonly epsilon: number;
  readonly gamma?: Weight | null;
  readonly beta?: Weight | null;
}

interface RecurrentLayer extends Pick<
  tf.RNN,
  'goBackwards' | 'returnSequences' | 'returnState' | 'stateful' | 'getInitialState'
> {
  readonly cell: tf.serialization.Serializable & {
    readonly kernel: Weight;
    readonly recurrentKernel: Weight;
    readonly bias?: Weight | null;
    readonly activation?: Applied;
    readonly recurrentActivation?: Applied;
    readonly dropout: number;
    readonly recurrentDropout: number;
    readonly dropoutFunc?: unknown;
  };
  readonly states_: Tensor[];
  resetStates(states: Tensor[], training?: boolean | null): void;
}

/** x is [B, T, I]. */
function recurrent(
  layer: RecurrentLayer,
  x: Tensor,
  { training, mask, initialState }: Arguments,
): Tensor | Tensor[] | undefined {
  const { cell: own, goBackwards } = layer;
  const [activation, gate] = [own.activation, own.recurrentActivation ?? own.activation].map((one) =>
    one ? builtInName(one) : '',
  );
  const cell = cellNamed(builtInName(own), activation, gate);
  const [B, T, I] = x.shape;
  if (
    !cell ||
    isNested() ||
    own.dropoutFunc ||
    x.rank !== 3 ||
    (mask && (Array.isArray(mask) || mask.size !== B * T))
  )
    return undefined;
  const weight = own.recurrentKernel.read();
  const [H] = weight.shape;
  // tfjs's own starts from zeros of the input's size, made on the host.
  const fresh = (): Tensor[] =>
    layer.getInitialState === tf.RNN.prototype.getInitialState
      ? Array.from({ length: cell.states }, () => tf.fill([B, H], 0))
      : layer.getInitialState(x);
  const initial = initialState ?? (layer.stateful ? layer.states_ : fresh());
  const fits = ({ shape, dtype }: Tensor): boolean =>
    dtype === 'float32' && tf.util.arraysEqual(shape, [B, H]);
  if (initial.length !== cell.states || !initial.every(fits)) return undefined;

  // One mask of dropout serves all steps.
  const factors = (shape: number[], rate: number): Tensor | undefined =>
    drops(rate, training) ? dropoutFactors(shape, ruleOf(rate)) : undefined;
  const byStep = (tensor: Tensor): Tensor => {
    const turned = tensor.reshape([B, T, -1]).transpose([1, 0, 2]);
    return goBackwards ? turned.reverse(0) : turned;
  };
  const inputFactors = factors([B, I], own.dropout);
  const input = (inputFactors ? byStep(x).mul(inputFactors) : byStep(x)).reshape([T * B, I]);
  const sums = tf.fused
    .matMul({ a: input, b: own.kernel.read(), bias: own.bias?.read() })
    .reshape([T, B, -1]);
  const kept = factors([B, H], own.recurrentDropout);
  const stepMask = mask ? byStep(mask.cast('float32')) : undefined;
  const { output: all } = run(Recurrent, { sums, weight, initial, kept, mask: stepMask }, cell);

  const states = initial.map((_, state) => all.slice([state, T], [1, 1]).reshape([B, H]));
  if (layer.stateful) layer.resetStates(states, training);
  const output = layer.returnSequences
    ? all.slice([0, 1], [1, T]).reshape([T, B, H]).transpose([1, 0, 2])
    : states[0];
  return layer.returnState ? [output, ...states] : output;
}

export function fuseLayers(): void {
  replaceCall('RNN', recurrent);

  replaceCall('Dropout', (layer: DropoutLayer, x, { training }) => {
    if (!drops(layer.rate, training)) return undefined;
    const [rule, shape] = [ruleOf(layer.rate, layer.seed || undefined), layer.getNoiseShape(x)];
    return shape || isNested() ? x.mul(dropoutFactors(shape ?? x.shape, rule)) : dropout(x, rule);
  });
  replaceCall('AlphaDropout', (layer: DropoutLayer, x, { training }) =>
    drops(layer.rate, training) ? alphaDropped(x, layer) : undefined,
  );
  replaceCall('GaussianDropout', ({ rate }: DropoutLayer, x, { training }) =>
    drops(rate, training) ? x.mul(normalNoise(x.shape, 1, Math.sqrt(rate / (1 - rate)))) : undefined,
  );
  replaceCall('GaussianNoise', ({ stddev = 1 }: { stddev?: number }, x, { training }) =>
    training ? x.add(normalNoise(x.shape, 0, stddev)) : undefined,
  );

  // The layer's own code copies the moments and the gain to the size of its input.
  replaceCall('LayerNormalization', ({ axis, epsilon, gamma, beta }: NormLayer, x) => {
    const ownShape = x.shape.map((length, i) => (axis.includes(i) ? length : 1));
    const centred = x.sub(x.mean(axis, true));
    const normal = centred.mul(centred.square().mean(axis, true).add(epsilon).rsqrt());
    const scaled = gamma ? normal.mul(gamma.read().reshape(ownShape)) : normal;
    return beta ? scaled.add(beta.read().reshape(ownShape)) : scaled;
  });

  // The fused convolution that the layer calls has no gradient with a dilation.
  replaceCall(
    'Conv2D',
    ({ kernel, bias, activation, strides, dilationRate, padding, dataFormat }: ConvolutionLayer, x) => {
      if ([dilationRate].flat().every((rate) => rate === 1) || dataFormat !== 'channelsLast')
        return undefined;
      if (padding !== 'same' && padding !== 'valid') return undefined;
      const sums = tf.conv2d(
        x as tf.Tensor4D,
        kernel.read() as tf.Tensor4D,
        strides,
        padding,
        'NHWC',
        dilationRate,
      );
      return activation.apply(bias ? sums.add(bias.read()) : sums);
    },
  );
}
