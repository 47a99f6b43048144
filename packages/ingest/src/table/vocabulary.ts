// The words or prefixes of a column that get an input each.
import { type TermKind, termsIn } from '@millrace/core/internal';
import { countOne, type Counts } from '../examples/classes.js';
import { detached } from '../inputs/delimited.js';
import { hashOf } from './value-sample.js';

const MOST_KNOWN = { words: 2000, prefixes: 500 };
const LEAST_TEXTS = 3;
/** Terms and texts that first appear after this many others are not counted, or not known again. */
const MOST_COUNTED = 2 ** 17;
/** A word that marks a class of fewer texts may do so by chance. */
const LEAST_TO_MARK = 10;

export class Vocabulary {
  /** How many different texts have each term, and their class while they have only one. */
  private readonly terms = new Map<string, { texts: number; label?: string }>();
  private readonly seen = new Set<number>();
  private readonly byClass: Counts = new Map();
  private texts = 0;

  constructor(readonly kind: TermKind) {}

  /** The commonest, but for those that all texts have. */
  get known(): string[] {
    return [...this.terms]
      .filter(([, { texts }]) => texts >= LEAST_TEXTS && texts < this.texts)
      .sort(([a, ofA], [b, ofB]) => ofB.texts - ofA.texts || (a < b ? -1 : 1))
      .slice(0, MOST_KNOWN[this.kind])
      .map(([term]) => term)
      .sort();
  }

  /** A term that all the texts of one class have, and no others. */
  get copyOfLabel(): string | undefined {
    for (const [term, { texts, label }] of this.terms)
      if (label && texts >= LEAST_TO_MARK && texts < this.texts && texts === this.byClass.get(label))
        return term;
    return undefined;
  }

  /** `label` is empty where there are no classes. A text counts once, however many rows have it. */
  add(text: string, label: string): void {
    const hash = hashOf(text);
    if (this.seen.has(hash)) return;
    if (this.seen.size < MOST_COUNTED) this.seen.add(hash);
    this.texts++;
    countOne(this.byClass, label);
    for (const term of new Set(termsIn(text, this.kind))) {
      const known = this.terms.get(term);
      if (!known && this.terms.size < MOST_COUNTED) this.terms.set(detached(term), { texts: 1, label });
      if (!known) continue;
      known.texts++;
      if (known.label !== label) known.label = undefined;
    }
  }
}
