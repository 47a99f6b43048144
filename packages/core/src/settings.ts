// Trees of settings: their dotted keys, and errors that name the key, the value and the way out.
import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import { UserError } from './errors.js';

export type Tree = Record<string, unknown>;

export function isTree(value: unknown): value is Tree {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** The leaves by dotted key. A list is a leaf. */
export function flatten(tree: object, prefix = ''): Map<string, unknown> {
  return new Map(
    Object.entries(tree).flatMap(([key, value]: [string, unknown]): [string, unknown][] => {
      if (isTree(value)) return [...flatten(value, `${prefix}${key}.`)];
      return value === undefined ? [] : [[prefix + key, value]];
    }),
  );
}

/** The dotted keys that a schema takes. */
export function keysOf(schema: z.core.$ZodType, path: readonly string[] = []): string[] {
  if (schema instanceof z.ZodPrefault) return keysOf(schema.unwrap(), path);
  if (!(schema instanceof z.ZodObject)) return [path.join('.')];
  return Object.entries<z.core.$ZodType>(schema.shape).flatMap(([key, child]) =>
    keysOf(child, [...path, key]),
  );
}

/** Prefers a key with the same last part, since the table is what people most often get wrong. */
function nearestKey(key: string, known: readonly string[]): string {
  const lastPart = (dotted: string): string => dotted.slice(dotted.lastIndexOf('.') + 1);
  const namesakes = known.filter((other) => lastPart(other) === lastPart(key));
  return closest(key, namesakes.length > 0 ? namesakes : known);
}

/** `originOf` tells where a key was set, for the error. */
export function parseSettings<Schema extends z.ZodType>(
  schema: Schema,
  tree: unknown,
  originOf: (key: string) => string | undefined = () => undefined,
): z.output<Schema> {
  const result = schema.safeParse(tree, { reportInput: true });
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const isUnknown = issue.code === 'unrecognized_keys';
  // For an unknown table, its first key makes the better suggestion.
  const strays = isUnknown
    ? [...flatten({ [issue.keys[0]]: issue.input?.[issue.keys[0]] }).keys(), issue.keys[0]]
    : [];
  const key = [...issue.path, ...strays.slice(0, 1)].join('.');
  const where = originOf(key) ? `${originOf(key)}: ` : '';
  if (isUnknown)
    throw new UserError(`${where}${key} is not a setting. Did you mean ${nearestKey(key, keysOf(schema))}?`);
  if (issue.code === 'custom') throw new UserError(`${where}${key}: ${issue.message}.`);
  const given =
    issue.input === undefined
      ? 'is missing'
      : `cannot be ${typeof issue.input === 'number' ? issue.input : JSON.stringify(issue.input)}`;
  throw new UserError(`${where}${key} ${given}: ${issue.message.replace(/^(Invalid \w+|Too \w+): /, '')}.`);
}
