// A settings file in any of four formats, as a tree.
import { stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { UserError } from '@millrace/core';
import { isTree, messageOf, readText, type Tree } from '@millrace/core/internal';
import ini from 'ini';
import { parse as parseToml, TomlError } from 'smol-toml';
import {
  type Document,
  isScalar,
  LineCounter,
  parse as parseYaml,
  parseDocument,
  visit,
  YAMLParseError,
} from 'yaml';

const MAX_BYTES = 2 ** 18;
const MAX_NESTING = 32;

/** A value typed as text, in INI or after --set: a number, a boolean, a list or plain text, as YAML reads it. */
export function typedValue(text: string): unknown {
  try {
    const plain = text.replace(/^\s*(\d+(?:_\d{3})+)\s*$/, (digits) => digits.replaceAll('_', ''));
    const value: unknown = parseYaml(plain, { logLevel: 'error' });
    // A path may hold what YAML takes for a key or a comment.
    const isText = isTree(value) ? !/^\s*\{/.test(text) : typeof value === 'string' && !/^\s*["']/.test(text);
    return isText ? text.trim() : value;
  } catch {
    return text;
  }
}

/** As Python's configparser reads them: keys in any case, a colon for the equals sign, and # or ; inside a word. */
function plainIniLine(line: string): string {
  const [, section] = /^\s*(\[[^\]]*\])\s*([;#].*)?$/.exec(line) ?? [];
  const [, key, value] = /^\s*([\w.-]+)\s*[=:](.*)$/.exec(line) ?? [];
  if (!key) return section?.toLowerCase() ?? line;
  const quoted = /^\s*("[^"]*"|'[^']*')\s*([;#].*)?$/.exec(value)?.[1];
  return `${key.toLowerCase()}=${quoted ?? value.replace(/\\|(?<=\S)[;#]/g, '\\$&')}`;
}

const repeated = (line: number, key: string): Error => new Error(`line ${line} gives ${key} a second time`);

function parseIni(text: string): unknown {
  const lines = text.split('\n').map(plainIniLine);
  const seen = new Set<string>();
  let section = '';
  for (const [i, line] of lines.entries()) {
    if (line.startsWith('[')) section = line;
    const key = /^([\w.-]+)=/.exec(line)?.[1];
    if (key && seen.size === seen.add(section + key).size) throw repeated(i + 1, key);
  }
  const texts = ini.parse(lines.join('\n'));
  return JSON.parse(JSON.stringify(texts), (_, value: unknown) =>
    typeof value === 'string' ? typedValue(value) : value,
  );
}

/** The library's own check for repeated keys compares each with all before it. */
function withUniqueKeys(text: string): Document {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { merge: true, uniqueKeys: false, lineCounter });
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const key of items.map((item) => item.key).filter(isScalar)) {
        if (seen.has(key.value))
          throw repeated(lineCounter.linePos(key.range?.[0] ?? 0).line, key.toString());
        seen.add(key.value);
      }
    },
  });
  return document;
}

function parseYamlFile(text: string): unknown {
  const document = withUniqueKeys(text);
  if (document.errors.length > 0) throw document.errors[0];
  return document.toJS();
}

/** `JSON.parse` keeps only the last of repeated keys. */
function parseJsonFile(text: string): unknown {
  const tree: unknown = JSON.parse(text);
  withUniqueKeys(text);
  return tree;
}

const PARSERS: Record<string, ((text: string) => unknown) | undefined> = {
  '.toml': (text) => parseToml(text),
  '.yaml': parseYamlFile,
  '.yml': parseYamlFile,
  '.json': parseJsonFile,
  '.ini': parseIni,
};

/** Text that is copied from a web page has them around its keys. Between two words, one may belong to a name. */
const NO_BREAK_SPACES = /(?<![\p{L}\p{N}])\u00a0|\u00a0(?![\p{L}\p{N}])/gu;

/** Also true of a YAML alias that contains itself. */
function isDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeper(inner, levels - 1));
}

function lineOf(error: unknown, text: string): number | undefined {
  if (error instanceof TomlError) return error.line;
  if (error instanceof YAMLParseError) return error.linePos?.[0].line;
  const position = /JSON at position (\d+)/.exec(messageOf(error))?.[1];
  return position === undefined ? undefined : text.slice(0, Number(position)).split('\n').length;
}

export async function readConfigFile(path: string): Promise<Tree> {
  const parse = PARSERS[extname(path).toLowerCase()];
  if (!parse)
    throw new UserError(`${path}: a settings file's name must end in ${Object.keys(PARSERS).join(', ')}.`);
  if ((await stat(path)).size > MAX_BYTES)
    throw new UserError(`${path} is larger than the limit of ${MAX_BYTES / 1024} KB for settings.`);
  const text = (await readText(path)).replace(/\r{1,2}\n|\r/g, '\n').replace(NO_BREAK_SPACES, ' ');
  const notUtf8 = new UserError(`${path} is not UTF-8 text. Save it as UTF-8.`);
  if (text.includes('\0')) throw notUtf8;
  const tooDeep = new UserError(
    `${path}: its tables and lists nest deeper than the limit of ${MAX_NESTING}.`,
  );
  let tree: unknown;
  try {
    tree = (text.trim() ? parse(text) : undefined) ?? {};
  } catch (error) {
    const cause = messageOf(error);
    if (/call stack|nested structures/i.test(cause)) throw tooDeep;
    const line = lineOf(error, text);
    if (!line) throw new UserError(`${path}: ${cause.replace(/\s+/g, ' ')}.`);
    const said = cause.split('\n')[0].replace(/( at line| in JSON at) .*|:$/, '');
    throw new UserError(`${path}, line ${line}: ${said}: ${text.split('\n')[line - 1]?.trim().slice(0, 80)}`);
  }
  if (isDeeper(tree, MAX_NESTING)) throw tooDeep;
  // In a comment, a letter in another encoding does no harm.
  if (JSON.stringify(tree).includes('\ufffd')) throw notUtf8;
  if (!isTree(tree))
    throw new UserError(`${path} must hold a table of settings, not a single value or a list.`);
  if (Object.keys(tree).length === 0) throw new UserError(`${path} holds no settings.`);
  return tree;
}
