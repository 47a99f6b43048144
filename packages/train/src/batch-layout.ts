// Takes a batch apart into its typed arrays, which a replay refills, and the rest, which a replay needs unchanged.
import { isTypedArray } from 'node:util/types';

type Replace = (array: NodeJS.TypedArray) => unknown;

const isPlain = (value: object): boolean => Object.getPrototypeOf(value) === Object.prototype;

/** A copy of plain data, with each typed array replaced. */
export function withArrays(value: unknown, replace: Replace): unknown {
  if (typeof value !== 'object' || !value) return value;
  if (isTypedArray(value)) return replace(value);
  if (Array.isArray(value)) return value.map((part) => withArrays(part, replace));
  return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, withArrays(part, replace)]));
}

/**
 * Text that is the same for data that differs only in the values of its typed arrays, which are added to `arrays` in
 * the order of `withArrays`. There is none for what is not plain data, such as a tensor or a function.
 */
export function layoutOf(value: unknown, arrays: NodeJS.TypedArray[]): string | undefined {
  if (typeof value === 'function' || typeof value === 'symbol') return undefined;
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || !value) return JSON.stringify(value) ?? 'undefined';
  if (isTypedArray(value)) return `${value.constructor.name}(${arrays[arrays.push(value) - 1].length})`;
  if (!Array.isArray(value) && !isPlain(value)) return undefined;
  let text = '';
  for (const [name, part] of Object.entries(value)) {
    const own = layoutOf(part, arrays);
    if (own === undefined) return undefined;
    text += `${name}:${own},`;
  }
  return `{${text}}`;
}
