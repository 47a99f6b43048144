import * as tf from '@tensorflow/tfjs';
import { apply, type Expression } from '../primitives/expression.js';
import { ADD, compile, COPY, type Formula } from '../primitives/program.js';
import { broadcast, evaluate, evaluated, mapped, viewOf } from '../primitives/views.js';
import * as activations from './activations.js';
import { type Info, isFloat, shared, type StockKernel, type StockKernels, using } from './stock-kernel.js';

const isNaN = (x: Expression): Expression => x.equal(x).equal(0);
const isIntegral = (operand: Info | number): boolean =>
  typeof operand === 'number' ? operand === (operand | 0) : !isFloat(operand);
const isTrue = (x: Expression): Expression => x.equal(0).equal(0);

/**
 * `names` are the formula's inputs, each a tensor's or else an attribute's. Its result has the first one's type, or
 * else `dtype`.
 */
function kernelOf(names: string, formula: Formula, dtype?: 'bool'): StockKernel {
  const [program, keys] = [compile(formula), names.split(' ')];
  return (machine, inputs, attributes: Record<string, number>) => {
    const first = inputs[keys[0]];
    const operands = keys.map((key): Info | number => inputs[key] ?? attributes[key]);
    const isExact =
      isFloat(first) ||
      (program.suitsIntegers && (dtype ?? first.dtype === 'int32') && operands.every(isIntegral));
    return isExact ? mapped(machine, program, operands, dtype ?? first.dtype) : undefined;
  };
}

/** For a kernel whose result tfjs makes float32 whatever it is given. */
const onFloats =
  (kernel: StockKernel): StockKernel =>
  (machine, inputs, attributes) =>
    isFloat(inputs.x) ? kernel(machine, inputs, attributes) : undefined;

const unary = (formula: Formula, dtype?: 'bool'): StockKernel => kernelOf('x', formula, dtype);
const binary = (formula: Formula, dtype?: 'bool'): StockKernel => kernelOf('a b', formula, dtype);

const SELECT = compile((condition, a, b) => condition.select(a, b));
const NORMALISE = compile((x, mean, factor, offset) => x.sub(mean).mul(factor).add(offset));
const NORM_FACTOR = compile((variance, scale, epsilon) => scale.div(apply('sqrt', variance.add(epsilon))));
const ONE_HOT = compile((id, place, on, off) => id.equal(place).select(on, off));

const NUMERIC: readonly unknown[] = ['float32', 'int32', 'bool'];

const filledLike =
  (value: number): StockKernel =>
  (machine, { x }) =>
    evaluated(machine, COPY, x.shape, [value], x.dtype);

/** Whether `tensor` repeats to fill `shape`. */
const fills = ({ shape: own }: Info, shape: number[]): boolean =>
  own.length <= shape.length && own.every((length, i) => length === 1 || length === shape.at(i - own.length));

// prettier-ignore
export const elementwiseKernels: StockKernels = {
  [tf.Add]: (machine, { a, b }) => (a.dtype === 'bool' ? undefined : mapped(machine, ADD, [a, b], a.dtype)),
  [tf.Sub]: binary((a, b) => a.sub(b)),
  [tf.Multiply]: binary((a, b) => a.mul(b)),
  [tf.RealDiv]: binary((a, b) => a.div(b)),
  [tf.Maximum]: binary((a, b) => apply('max', a, b)),
  [tf.Minimum]: binary((a, b) => apply('min', a, b)),
  [tf.SquaredDifference]: binary((a, b) => a.sub(b).mul(a.sub(b))),
  // In JavaScript, unlike C, 1 to a power that is not finite is NaN.
  [tf.Pow]: binary((a, b) => apply('abs', a).equal(1).select(b.mul(0).add(1), 1).mul(apply('pow', a, b))),

  [tf.Equal]: binary((a, b) => a.equal(b), 'bool'),
  [tf.NotEqual]: binary((a, b) => a.equal(b).equal(0), 'bool'),
  [tf.Less]: binary((a, b) => a.less(b), 'bool'),
  [tf.Greater]: binary((a, b) => a.greater(b), 'bool'),
  [tf.LessEqual]: binary((a, b) => apply('lessEqual', a, b), 'bool'),
  [tf.GreaterEqual]: binary((a, b) => apply('lessEqual', b, a), 'bool'),
  [tf.LogicalAnd]: binary((a, b) => a.select(isTrue(b), 0), 'bool'),
  [tf.LogicalOr]: binary((a, b) => a.select(1, isTrue(b)), 'bool'),
  [tf.LogicalNot]: unary((x) => x.equal(0), 'bool'),
  [tf.IsNan]: unary(isNaN, 'bool'),
  [tf.IsInf]: unary((x) => apply('abs', x).equal(Infinity), 'bool'),
  [tf.IsFinite]: unary((x) => apply('abs', x).less(Infinity), 'bool'),

  ...Object.fromEntries(
    ([[tf.Abs, 'abs'], [tf.Floor, 'floor'], [tf.Sqrt, 'sqrt'], [tf.Exp, 'exp'], [tf.Log, 'log'], [tf.Tanh, 'tanh'],
      [tf.Sigmoid, 'sigmoid'], [tf.Sin, 'sin'], [tf.Cos, 'cos']] as const
    ).map(([name, opcode]) => [name, unary((x) => apply(opcode, x))]),
  ),
  [tf.Neg]: unary((x) => x.mul(-1)),
  [tf.Square]: unary((x) => x.mul(x)),
  [tf.Ceil]: unary((x) => apply('floor', x.mul(-1)).mul(-1)),
  [tf.Round]: unary(activations.round),
  [tf.Reciprocal]: unary((x) => apply('div', 1, x)),
  [tf.Rsqrt]: unary((x) => apply('div', 1, apply('sqrt', x))),
  [tf.Sign]: unary(activations.sign),
  [tf.Expm1]: unary(activations.expm1),
  [tf.Log1p]: unary(activations.log1p),
  [tf.Erf]: unary(activations.erf),
  [tf.Relu]: unary((x) => apply('max', x, 0)),
  [tf.Relu6]: unary(activations.relu6),
  [tf.Elu]: unary(activations.elu),
  [tf.Selu]: unary(activations.selu),
  [tf.Softplus]: unary(activations.softplus),
  [tf.LeakyRelu]: onFloats(kernelOf('x alpha', activations.leaky)),
  [tf.Prelu]: onFloats(kernelOf('x alpha', activations.leaky)),
  [tf.Step]: kernelOf('x alpha', (x, alpha) => x.greater(0).select(1, isNaN(x).select(x, alpha))),
  [tf.ClipByValue]: kernelOf('x clipValueMin clipValueMax', activations.clip),
  [tf.EluGrad]: kernelOf('dy y', (dy, y) => apply('lessEqual', 0, y).select(dy, dy.mul(y.add(1)))),

  [tf.ZerosLike]: filledLike(0),
  [tf.OnesLike]: filledLike(1),

  [tf.Fill]: (machine, _, { shape, value, dtype = 'float32' }: tf.FillAttrs) =>
    typeof value === 'number' && NUMERIC.includes(dtype) ? evaluated(machine, COPY, shape, [value], dtype) : undefined,

  [tf.Cast](machine, { x }, { dtype }: tf.CastAttrs) {
    if (dtype === x.dtype) return shared(machine, x, x.shape);
    return NUMERIC.includes(dtype) ? evaluated(machine, COPY, x.shape, [viewOf(x)], dtype) : undefined;
  },

  [tf.Select]: (machine, { condition, t, e }) =>
    [condition, e].every(({ shape }) => tf.util.arraysEqual(shape, t.shape))
      ? mapped(machine, SELECT, [condition, t, e], tf.upcastType(t.dtype, e.dtype))
      : undefined,

  [tf.AddN](machine, inputs) {
    const [first, ...others] = Object.values(inputs);
    if (first.dtype === 'bool') return undefined;
    const sum = mapped(machine, COPY, [first], first.dtype);
    for (const other of others) evaluate(machine, ADD, sum.shape, [viewOf(sum), viewOf(other)], [viewOf(sum)]);
    return sum;
  },

  [tf.OneHot](machine, { indices }, { depth, onValue, offValue, dtype }: tf.OneHotAttrs) {
    if (!NUMERIC.includes(dtype)) return undefined;
    const shape = [...indices.shape, depth];
    const dataId = machine.write(Int32Array.from({ length: depth }, (_, i) => i), [depth], 'int32');
    return using(machine, { dataId, shape: [depth], dtype: 'int32' }, (places) => {
      const ids = broadcast(indices, shape, [...indices.shape, 1]);
      return evaluated(machine, ONE_HOT, shape, [ids, broadcast(places, shape), onValue, offValue], dtype);
    });
  },

  [tf.FusedBatchNorm](machine, { x, mean, variance, scale, offset }, { varianceEpsilon }: tf.FusedBatchNormAttrs) {
    if (!isFloat(x) || ![mean, variance, scale ?? x, offset ?? x].every((part) => fills(part, x.shape))) return undefined;
    return using(machine, mapped(machine, NORM_FACTOR, [variance, scale ?? 1, varianceEpsilon ?? 1e-3]), (factor) =>
      mapped(machine, NORMALISE, [x, mean, factor, offset ?? 0]),
    );
  },
};
