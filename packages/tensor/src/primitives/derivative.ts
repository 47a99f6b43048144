// Reverse-mode differentiation of expressions, so that a gradient is one pass over memory too.
import { apply, type Expression, inOrder, type Opcode, type Term } from './expression.js';

/** Each term's part of the gradient `g` of the result `y`. A comparison passes none. */
type Rule = (g: Expression, terms: readonly Term[], y: Expression) => (Expression | undefined)[];

const RULES: Partial<Record<Opcode, Rule>> = {
  add: (g) => [g, g],
  sub: (g) => [g, g.mul(-1)],
  mul: (g, [a, b]) => [g.mul(b), g.mul(a)],
  div: (g, [, b], y) => [g.div(b), g.mul(y).div(b).mul(-1)],
  select: (g, [condition]) => [undefined, apply('select', condition, g, 0), apply('select', condition, 0, g)],
  exp: (g, _, y) => [g.mul(y)],
  log: (g, [x]) => [g.div(x)],
  tanh: (g, _, y) => [g.mul(apply('sub', 1, y.mul(y)))],
  sigmoid: (g, _, y) => [g.mul(y).mul(apply('sub', 1, y))],
  equal: () => [],
  less: () => [],
  lessEqual: () => [],
};

/** The gradient of each of `inputs`, given that of each result. It is `undefined` for one that no result depends on. */
export function gradientsOf(
  results: readonly Expression[],
  resultGradients: readonly Expression[],
  inputs: readonly Expression[],
): (Expression | undefined)[] {
  const gradients = new Map<Term, Expression>();
  const pass = (to: Term, part: Expression): unknown =>
    gradients.set(to, gradients.get(to)?.add(part) ?? part);
  results.forEach((result, i) => pass(result, resultGradients[i]));
  for (const node of inOrder(results).reverse()) {
    const gradient = gradients.get(node);
    if (!gradient || !node.opcode) continue;
    const rule = RULES[node.opcode];
    if (!rule) throw new Error(`There is no rule for the gradient of ${node.opcode}.`);
    rule(gradient, node.terms, node).forEach((part, i) => part && pass(node.terms[i], part));
  }
  return inputs.map((input) => gradients.get(input));
}
