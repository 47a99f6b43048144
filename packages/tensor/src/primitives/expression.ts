// Element-wise arithmetic as a value, which `program.ts` compiles for a backend and `derivative.ts` differentiates.

/** In the order of `Opcode` in native/evaluate.cc and cuda/evaluate.cu. A comparison gives 0 or 1. */
// prettier-ignore
export const OPCODES = [
  'add', 'sub', 'mul', 'max', 'min', 'equal', 'less', 'lessEqual', 'select',
  'div', 'pow', 'abs', 'floor', 'sqrt', 'exp', 'log', 'tanh', 'sigmoid', 'sin', 'cos',
] as const;
export type Opcode = (typeof OPCODES)[number];

/** Those before this one are exact on int32 too. */
export const FIRST_FLOAT_OPCODE = OPCODES.indexOf('div');

export type Term = Expression | number;

export class Expression {
  /** An input has no opcode. */
  constructor(
    readonly opcode?: Opcode,
    readonly terms: readonly Term[] = [],
  ) {}

  add(other: Term): Expression {
    return apply('add', this, other);
  }

  sub(other: Term): Expression {
    return apply('sub', this, other);
  }

  mul(other: Term): Expression {
    return apply('mul', this, other);
  }

  div(other: Term): Expression {
    return apply('div', this, other);
  }

  equal(other: Term): Expression {
    return apply('equal', this, other);
  }

  less(other: Term): Expression {
    return apply('less', this, other);
  }

  greater(other: Term): Expression {
    return apply('less', other, this);
  }

  /** `ifSo` where this is not zero, and otherwise `ifNot`. */
  select(ifSo: Term, ifNot: Term): Expression {
    return apply('select', this, ifSo, ifNot);
  }
}

/** `max` and `min` keep a NaN. */
export const apply = (opcode: Opcode, ...terms: Term[]): Expression => new Expression(opcode, terms);

/** Every expression that the results depend on, each after its terms. */
export function inOrder(results: readonly Term[]): Expression[] {
  const seen = new Set<Expression>();
  function visit(term: Term): void {
    if (typeof term === 'number' || seen.has(term)) return;
    term.terms.forEach(visit);
    seen.add(term);
  }
  results.forEach(visit);
  return [...seen];
}
