// Which settings a sweep tries: every combination of the listed values, or seeded draws from lists and ranges.
import { randomFor, UserError } from '@millrace/core';
import { sha256 } from '@millrace/core/internal';
import { count } from '../numbers.js';
import { typedValue } from '../settings/config-file.js';

const MOST_RUNS = 10_000;
const DIGITS = 3;
/** Lists may allow fewer different draws than were asked for. */
const ATTEMPTS_PER_DRAW = 20;
const LONGEST_NAME = 120;

export interface Range {
  readonly from: number;
  readonly to: number;
  /** Each factor of ten is as likely as any other. */
  readonly log?: boolean;
}

/** By each setting's dotted key. */
export type Varied = Readonly<Record<string, readonly unknown[] | Range>>;
export type Choice = Readonly<Record<string, unknown>>;

const isList = (values: Varied[string]): values is readonly unknown[] => Array.isArray(values);

/** Each text is `key=a,b,c`, `key=from..to` or `key=from..to:log`, as after --vary. */
export function parseVaried(texts: readonly string[]): Varied {
  const varied = new Map<string, Varied[string]>();
  for (const text of texts) {
    const [, key, given = ''] = /^\s*([^=]+?)\s*=(.*)$/s.exec(text) ?? [];
    const [, from, to, log] = /^\s*([-+\d.e_]+?)\s*\.\.\s*([-+\d.e_]+)\s*(:\s*log)?\s*$/i.exec(given) ?? [];
    // A comma inside brackets belongs to a value that is itself a list.
    const values = given.split(/,(?![^[]*\])/);
    if (values.some((value) => value.trim() === ''))
      throw new UserError(`--vary ${text}: write it as key=a,b,c or key=from..to.`);
    if (varied.has(key)) throw new UserError(`--vary names ${key} twice. Give all its values at once.`);
    varied.set(
      key,
      from
        ? { from: Number(typedValue(from)), to: Number(typedValue(to)), log: log !== undefined }
        : values.map(typedValue),
    );
  }
  return Object.fromEntries(varied);
}

export const valueText = (value: unknown): string =>
  typeof value === 'string' ? value : JSON.stringify(value);

/** The folder of a choice's runs. It follows from the settings alone, so a larger sweep finds the runs of a smaller. */
export function nameOf(choice: Choice): string {
  const pairs = Object.keys(choice)
    .sort()
    .map((key) => `${key}=${valueText(choice[key])}`);
  const name = pairs.join() || 'unvaried';
  const safe = name.replace(/[^\w.=,+-]/g, '_').slice(0, LONGEST_NAME);
  return safe === name ? name : `${safe}-${sha256(name).slice(0, 8)}`;
}

function requireValues(key: string, values: Varied[string], draws?: number): void {
  if (isList(values)) {
    if (values.length === 0) throw new UserError(`--vary ${key} has no values.`);
  } else if (!(values.from < values.to && Number.isFinite(values.to - values.from))) {
    throw new UserError(`--vary ${key}: a range goes from a smaller number to a larger.`);
  } else if (values.log && values.from <= 0) {
    throw new UserError(`--vary ${key}: a logarithmic range must lie above 0.`);
  } else if (draws === undefined) {
    throw new UserError(`--vary ${key} is a range, so --draws must say how many settings to draw.`);
  }
}

/** `share` is from 0 to below 1. */
function valueAt({ from, to, log }: Range, share: number, isWhole: boolean): number {
  const end = isWhole ? to + 1 : to;
  const value = log ? from * (end / from) ** share : from + (end - from) * share;
  // Rounded, so that it can be typed again.
  const digits = DIGITS + Math.max(0, Math.floor(Math.log10(Math.abs(value) / (to - from))));
  const rounded = isWhole ? Math.floor(value) : Number(value.toPrecision(digits));
  return Math.min(to, Math.max(from, rounded));
}

export interface Drawing {
  /** Without it, every combination is taken. */
  readonly draws?: number;
  readonly seed: number;
  /** How many runs each choice makes. */
  readonly seeds: number;
  /** Whether a setting takes only whole numbers. */
  readonly isWhole: (key: string, range: Range) => boolean;
}

/** No two are the same, and more draws keep the earlier ones. */
export function choicesOf(varied: Varied, { draws, seed, seeds, isWhole }: Drawing): Choice[] {
  const entries = Object.entries(varied);
  for (const [key, values] of entries) requireValues(key, values, draws);
  const lists = entries.flatMap(([key, values]) => (isList(values) ? { key, values } : []));
  const runs = seeds * (draws ?? lists.reduce((size, { values }) => size * values.length, 1));
  if (runs > MOST_RUNS)
    throw new UserError(
      `That makes ${count(runs)} runs, more than the limit of ${count(MOST_RUNS)}. Try fewer values, seeds or --draws.`,
    );

  const choices = new Map<string, Choice>();
  if (draws === undefined) {
    const grid = lists.reduce<Choice[]>(
      (some, { key, values }) =>
        some.flatMap((choice) => values.map((value) => ({ ...choice, [key]: value }))),
      [{}],
    );
    for (const choice of grid) choices.set(nameOf(choice), choice);
    return [...choices.values()];
  }
  const whole = entries.map(([key, values]) => !isList(values) && isWhole(key, values));
  for (let attempt = 0; choices.size < draws && attempt < draws * ATTEMPTS_PER_DRAW; attempt++) {
    const choice = Object.fromEntries(
      entries.map(([key, values], i) => {
        const random = randomFor(seed, 'sweep', key, attempt);
        return [
          key,
          isList(values) ? values[random.below(values.length)] : valueAt(values, random.float(), whole[i]),
        ];
      }),
    );
    choices.set(nameOf(choice), choice);
  }
  return [...choices.values()];
}
