import { stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { UserError } from '@millrace/core';
import { isTree, messageOf, readText, type Tree } from '@millrace/core/internal';
import ini from 'ini';
import { parse as parseToml, TomlError } from 'smol-toml';
import { parse as parseYaml } from 'yaml';

const MAX_CONFIG_BYTES = 2 ** 20;

/** A value typed as text, in INI or after --set: a number, a boolean, a list or plain text, as YAML reads it. */
export function typedValue(text: string): unknown {
  try {
    return parseYaml(
      text.replace(/^\s*(\d+(?:_\d{3})+)\s*$/, (digits) => digits.replaceAll('_', '')),
      { logLevel: 'error' },
    );
  } catch {
    return text;
  }
}

const PARSERS: Record<string, (text: string) => unknown> = {
  '.toml': (text) => parseToml(text),
  '.yaml': (text) => parseYaml(text, { merge: true }) as unknown,
  '.yml': (text) => PARSERS['.yaml'](text),
  '.json': (text) => JSON.parse(text) as unknown,
  '.ini': (text) =>
    JSON.parse(JSON.stringify(ini.parse(text)), (_, value: unknown) =>
      typeof value === 'string' ? typedValue(value) : value,
    ) as unknown,
};

export async function readConfigFile(path: string): Promise<Tree> {
  const parse = PARSERS[extname(path).toLowerCase()] as ((text: string) => unknown) | undefined;
  if (!parse)
    throw new UserError(`${path}: a settings file's name must end in ${Object.keys(PARSERS).join(', ')}.`);
  if ((await stat(path)).size > MAX_CONFIG_BYTES)
    throw new UserError(`${path} is larger than the limit of 1 MB for settings.`);
  const text = await readText(path);
  if (text.includes('\0')) throw new UserError(`${path} is not UTF-8 text. Save it as UTF-8.`);
  let tree: unknown;
  try {
    tree = parse(text) ?? {};
    // Fails on a YAML alias that contains itself.
    JSON.stringify(tree);
  } catch (error) {
    const line = error instanceof TomlError ? `, line ${error.line}` : '';
    throw new UserError(`${path}${line}: ${messageOf(error).split('\n')[0].replace(/:$/, '')}`);
  }
  if (!isTree(tree))
    throw new UserError(`${path} must hold a table of settings, not a single value or a list.`);
  if (Object.keys(tree).length === 0) throw new UserError(`${path} holds no settings.`);
  return tree;
}
