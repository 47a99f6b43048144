// Trees of settings: their dotted keys, and errors that name the key, the value and the way out.
import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { UserError } from './errors.js';

export type Tree = Record<string, unknown>;

export function isTree(value: unknown): value is Tree {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** The leaves by dotted key. A list is a leaf. */
export function flatten(
  tree: object,
  prefix = '',
  leaves = new Map<string, unknown>(),
): Map<string, unknown> {
  for (const [key, value] of Object.entries(tree) as [string, unknown][]) {
    if (isTree(value)) flatten(value, `${prefix}${key}.`, leaves);
    else if (value !== undefined) leaves.set(prefix + key, value);
  }
  return leaves;
}

/** The dotted keys that a schema takes. */
export function keysOf(schema: z.core.$ZodType, path: readonly string[] = []): string[] {
  if (schema instanceof z.ZodPrefault) return keysOf(schema.unwrap(), path);
  if (schema instanceof z.ZodPipe) return keysOf(schema.in, path);
  if (!(schema instanceof z.ZodObject)) return [path.join('.')];
  return Object.entries<z.core.$ZodType>(schema.shape).flatMap(([key, child]) =>
    keysOf(child, [...path, key]),
  );
}

function unwrapped(schema: z.core.$ZodType): z.core.$ZodType {
  if (schema instanceof z.ZodPipe) return unwrapped(schema.in);
  const { innerType } = schema._zod.def as { innerType?: z.core.$ZodType };
  return innerType ? unwrapped(innerType) : schema;
}

/** The keys that could be meant at `path`: inside a list of tables those of its entry, and otherwise all. */
function keysNear(schema: z.core.$ZodType, path: readonly PropertyKey[]): string[] {
  const toEntry = path.slice(0, path.findLastIndex((step) => typeof step === 'number') + 1).map(String);
  const entry = toEntry.reduce((outer, step) => {
    const inner = unwrapped(outer);
    if (inner instanceof z.ZodArray) return inner.element;
    return inner instanceof z.ZodObject ? (inner.shape[step] as z.core.$ZodType) : inner;
  }, schema);
  return keysOf(entry, toEntry);
}

/** Prefers a key with the same last part, since the table is what people most often get wrong. */
function nearestKey(key: string, known: readonly string[]): string {
  const lastPart = (dotted: string): string => dotted.slice(dotted.lastIndexOf('.') + 1);
  const namesakes = known.filter((other) => lastPart(other) === lastPart(key));
  return closest(key, namesakes.length > 0 ? namesakes : known);
}

const NUMBER = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;

/** The number or flag that was put in quotes, if that is the issue. */
function unquotedValue(issue: z.core.$ZodIssue, text: string): number | boolean | undefined {
  const expected = (issue.code === 'invalid_union' ? issue.errors.flat() : [issue]).map(
    (each) => each.code === 'invalid_type' && each.expected,
  );
  if (expected.includes('number') && NUMBER.test(text)) return Number(text);
  return expected.includes('boolean') && /^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined;
}

/** A copy in which such values have lost their quotes. */
function unquoted(tree: unknown, issues: readonly z.core.$ZodIssue[]): unknown {
  const root: Tree = { tree: structuredClone(tree) };
  for (const issue of issues) {
    const path = ['tree', ...issue.path.map(String)];
    const key = path.pop() as string;
    const table = path.reduce<Tree | undefined>((outer, step) => outer?.[step] as Tree | undefined, root);
    // Where one word stands for a list, the path leads into that word.
    if (typeof table === 'object' && typeof table?.[key] === 'string')
      table[key] = unquotedValue(issue, table[key].trim()) ?? table[key];
  }
  return root.tree;
}

/** `originOf` tells where a key was set, for the error. */
export function parseSettings<Schema extends z.ZodType>(
  schema: Schema,
  tree: unknown,
  originOf: (key: string) => string | undefined = () => undefined,
): z.output<Schema> {
  let result = schema.safeParse(tree, { reportInput: true });
  if (result.error?.issues.some(({ input }) => typeof input === 'string'))
    result = schema.safeParse(unquoted(tree, result.error.issues), { reportInput: true });
  if (result.success) return result.data;
  // A key is often missing because it is misspelt.
  const { issues } = result.error;
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0];
  const isUnknown = issue.code === 'unrecognized_keys';
  // For an unknown table, its first key makes the better suggestion.
  const strays = isUnknown
    ? [...flatten({ [issue.keys[0]]: issue.input?.[issue.keys[0]] }).keys(), issue.keys[0]]
    : [];
  const key = [...issue.path, ...strays.slice(0, 1)].join('.');
  const where = originOf(key) ? `${originOf(key)}: ` : '';
  if (isUnknown)
    throw new UserError(
      `${where}${key} is not a setting. Did you mean ${nearestKey(key, keysNear(schema, issue.path))}?`,
    );
  if (issue.code === 'custom') throw new UserError(`${where}${key}: ${issue.message}.`);
  const given =
    issue.input === undefined
      ? 'is missing'
      : `cannot be ${typeof issue.input === 'number' ? issue.input : JSON.stringify(issue.input)}`;
  throw new UserError(`${where}${key} ${given}: ${issue.message.replace(/^(Invalid \w+|Too \w+): /, '')}.`);
}

/** A key this close to one that is missing is taken for a slip, not for a key that does not apply. */
const SLIP = 2;

/** For another tool's config at `path`, whose `ignored` keys are no error unless they are misspelt `known` ones. */
export function refuseSlips(
  given: ReadonlyMap<string, unknown>,
  ignored: readonly string[],
  known: readonly string[],
  path: string,
): void {
  const missing = known.filter((key) => !given.has(key));
  for (const key of ignored) {
    const meant = missing.find((other) => distance(key, other) <= SLIP);
    if (meant) throw new UserError(`${path}: ${key} is not a setting. Did you mean ${meant}?`);
  }
}
