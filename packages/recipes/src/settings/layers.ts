// Settings come in layers, and later ones win. Two words are special: `auto` goes back to the model's default or
// recipe, and `none` takes away a limit or an option that an earlier layer set.
import { UserError } from '@millrace/core';
import { flatten, isTree, parseSettings, type Tree } from '@millrace/core/internal';
import type { z } from 'zod';
import { typedValue } from './config-file.js';

export interface Layer {
  /** For errors: a file's path, or a flag. */
  readonly origin: string;
  readonly settings: object;
}

export const AUTO = 'auto';
/** No setting's key has this many, so a longer one is refused as unknown all the same. */
const MOST_PARTS = 32;
const DEFAULTS = 'the defaults';
const LIMITS = ['train.steps', 'train.epochs'];

export function layerOfPairs(pairs: readonly string[] = []): Layer {
  const entries = pairs.map((pair) => {
    const at = pair.indexOf('=');
    if (at < 1 || at === pair.length - 1)
      throw new UserError(`--set ${pair}: write it as key=value, such as train.batch_size=256.`);
    return [pair.slice(0, at).trim(), typedValue(pair.slice(at + 1))] as const;
  });
  return { origin: '--set', settings: Object.fromEntries(entries) };
}

function treeOf(flat: Iterable<readonly [string, unknown]>): Tree {
  const bare = (): Tree => Object.create(null) as Tree;
  const root = bare();
  for (const [key, value] of flat) {
    const path = key.split('.', MOST_PARTS);
    const table = path
      .slice(0, -1)
      .reduce((tree, name) => (isTree(tree[name]) ? tree[name] : (tree[name] = bare())), root);
    table[path[path.length - 1]] = value;
  }
  return root;
}

export class Layers {
  private readonly values = new Map<string, { value: unknown; origin: string }>();
  private readonly defaults: Map<string, unknown>;

  /** The `base` layers are remembered or implied settings. The `chosen` ones come from this command. */
  constructor(
    defaults: object,
    base: readonly (Layer | undefined)[],
    chosen: readonly (Layer | undefined)[],
  ) {
    this.defaults = flatten(defaults);
    for (const layer of [{ origin: DEFAULTS, settings: defaults }, ...base]) this.add(layer);
    // A limit given now replaces both earlier ones, so that more epochs are not cut short by old steps.
    const setsLimit = chosen.some((layer) => LIMITS.some((key) => flatten(layer?.settings ?? {}).has(key)));
    if (setsLimit)
      this.add({ origin: DEFAULTS, settings: Object.fromEntries(LIMITS.map((key) => [key, AUTO])) });
    for (const layer of chosen) this.add(layer);
  }

  isAuto(key: string): boolean {
    return this.values.get(key)?.value === AUTO;
  }

  /** Whether no layer but the defaults has a say in it. */
  private isOpen(key: string): boolean {
    const given = this.values.get(key);
    return !given || given.origin === DEFAULTS || given.value === AUTO;
  }

  /** Takes those of a layer's settings that are open. They then count as given. */
  fill({ origin, settings }: Layer): void {
    const open = [...flatten(settings)].filter(([key]) => this.isOpen(key));
    this.add({ origin, settings: Object.fromEntries(open) });
  }

  /** The merged settings as they were given, for a later command to start from. */
  asGiven(except: readonly string[]): Tree {
    return treeOf(
      [...this.values].flatMap(([key, { value }]) => (except.includes(key) ? [] : [[key, value] as const])),
    );
  }

  parse<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    const isNone = (value: unknown): boolean => value === null || value === 'none';
    const tree = treeOf(
      [...this.values].map(
        ([key, { value }]) => [key, value === AUTO || isNone(value) ? undefined : value] as const,
      ),
    );
    const originOf = (key: string): string | undefined =>
      [...this.values].findLast(
        ([given]) => `${given}.`.startsWith(`${key}.`) || key.startsWith(`${given}.`),
      )?.[1].origin;
    const settings = parseSettings(schema, tree, originOf);
    for (const key of flatten(settings as object).keys()) {
      const given = this.values.get(key);
      if (isNone(given?.value))
        throw new UserError(`${given?.origin}: ${key} cannot be empty or none. Give it a value, or auto.`);
    }
    return settings;
  }

  private add(layer?: Layer): void {
    if (!layer) return;
    const earlier = [...this.values.keys()];
    for (const [key, value] of flatten(layer.settings)) {
      // An empty table in YAML reads as null, and must not wipe out the table's defaults.
      const isEmptyTable = value === null && earlier.some((known) => known.startsWith(`${key}.`));
      if (isEmptyTable) continue;
      this.values.delete(key);
      this.values.set(key, {
        value: value === AUTO ? (this.defaults.get(key) ?? AUTO) : value,
        origin: layer.origin,
      });
    }
  }
}
