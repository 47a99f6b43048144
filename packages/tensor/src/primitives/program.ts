// Compiles expressions to the instructions that a backend's `evaluate` runs. Values live in numbered slots: first the
// inputs, then the literals, then what is computed.
import { Expression, FIRST_FLOAT_OPCODE, inOrder, OPCODES, type Term } from './expression.js';

const FIELD_BITS = 6;
export const [MOST_SLOTS, MOST_INSTRUCTIONS, MOST_ARRAYS] = [2 ** FIELD_BITS, 128, 24];

export interface Program {
  /** Each word is five fields of 6 bits, lowest first: the opcode, the result's slot, and up to three terms' slots. */
  readonly code: Int32Array;
  readonly literals: readonly number[];
  /** The slot of each result. */
  readonly results: readonly number[];
  readonly slots: number;
  /** Whether it gives exact results on int32. */
  readonly suitsIntegers: boolean;
}

export type Formula = (...inputs: Expression[]) => Term | readonly Term[];

export function compile(formula: Formula, arity = formula.length): Program {
  const inputs = Array.from({ length: arity }, () => new Expression());
  const results = [formula(...inputs)].flat();
  const steps = inOrder(results).filter(({ opcode }) => opcode);
  const literals = [...new Set([...steps.flatMap(({ terms }) => terms), ...results])].filter(
    (term) => typeof term === 'number',
  );
  const slotOf = new Map<Term, number>([...inputs, ...literals].map((term, slot) => [term, slot]));
  const lastUse = new Map(steps.flatMap(({ terms }, step) => terms.map((term) => [term, step] as const)));
  const firstComputed = slotOf.size;
  const free: number[] = [];
  let slots = firstComputed;
  const code = Int32Array.from(steps, (node, step) => {
    const termSlots = node.terms.map((term) => slotOf.get(term) as number);
    for (const term of new Set(node.terms)) {
      const slot = slotOf.get(term) as number;
      if (slot >= firstComputed && lastUse.get(term) === step && !results.includes(term)) free.push(slot);
    }
    const own = free.pop() ?? slots++;
    slotOf.set(node, own);
    const fields = [OPCODES.indexOf(node.opcode ?? 'add'), own, ...termSlots];
    return fields.reduce((word, field, i) => word | (field << (FIELD_BITS * i)), 0);
  });
  if (slots > MOST_SLOTS || code.length > MOST_INSTRUCTIONS)
    throw new RangeError('This formula is too long.');
  return {
    code,
    literals,
    results: results.map((result) => slotOf.get(result) as number),
    slots,
    suitsIntegers:
      code.every((word) => word % MOST_SLOTS < FIRST_FLOAT_OPCODE) && literals.every(Number.isInteger),
  };
}

export const COPY = compile((x) => x);
export const ADD = compile((a, b) => a.add(b));
export const DIVIDE = compile((a, b) => a.div(b));
