// Files with a document or a conversation in each record: JSON Lines, a JSON list, CSV and Parquet.
import { isTree, parseJson, type Tree } from '@millrace/core/internal';
import { DataType } from 'apache-arrow';
import { peek, textOf, type TextInput } from '../inputs/content.js';
import { readDelimited } from '../inputs/delimited.js';
import { isTextType, openParquet } from '../inputs/parquet-file.js';
import { Skip } from '../skip.js';
import { CONVERSATION_KEYS, conversationIn, holdsConversation } from './chat/forms.js';
import type { Message } from './chat/messages.js';
import type { Format } from './formats.js';
import { LineSplitter, ListSplitter, type RecordSplitter } from '../inputs/json-records.js';

const PARQUET_BATCH_ROWS = 256;
const SEPARATOR = /[,;\t|]/;

export interface TextFile extends TextInput {
  readonly format: Format;
  /** Unpacked. */
  readonly bytes: AsyncIterable<Uint8Array>;
}

export interface TextRecord {
  /** Its line, or its place in a list or a Parquet file, from 1. */
  readonly number: number;
  readonly text: string | Message[] | Skip;
}

function lacksKey(key: string, keys: readonly string[], what = 'keys'): Skip {
  return new Skip(
    'unrelated',
    `it has no text under "${key}". Name one of its ${what} (${keys.slice(0, 8).join(', ')}) with --text-key`,
  );
}

const checked = (text: string): string | Skip =>
  text.trim() ? text.replace(/\r\n?/g, '\n') : new Skip('empty', 'its text is empty');

/** nanochat keeps a conversation as a bare list, one to a line. */
const isMessageList = (json: unknown, key: string): boolean =>
  Array.isArray(json) && isTree(json[0]) && 'role' in json[0] && !(key in json[0]);

function textIn(json: unknown, key: string): TextRecord['text'] {
  const text = isTree(json) ? json[key] : json;
  if (typeof text === 'string') return checked(text);
  const record = isMessageList(json, key) ? { messages: json } : json;
  const conversation = isTree(record) && conversationIn(record, key);
  if (conversation) return conversation;
  if (text === null) return checked('');
  return isTree(json)
    ? lacksKey(key, Object.keys(json))
    : new Skip('corrupt', 'it is not a JSON object, and each record must be one');
}

async function* jsonRecords(file: TextFile, key: string): AsyncGenerator<TextRecord[], void> {
  let splitter: RecordSplitter | undefined;
  let number = 0;
  const read = (records: string[]): TextRecord[] =>
    records.flatMap((record) =>
      ++number && record.trim() ? { number, text: textIn(parseJson(record), key) } : [],
    );
  for await (const text of textOf(file, file.bytes)) {
    if (!splitter && text.trim()) {
      const [line] = text.trimStart().split('\n', 1);
      const isList = line.startsWith('[') && !isMessageList(parseJson(line), key);
      splitter = new (isList ? ListSplitter : LineSplitter)(file.source);
    }
    if (splitter) yield read(splitter.add(text));
  }
  yield read(splitter?.end() ?? []);
}

/** People write a spreadsheet's headings in capitals. One that is spelt exactly goes first. */
const namesIn = (header: readonly string[], key: string): string[] =>
  header.map(
    (name) =>
      [key, ...CONVERSATION_KEYS].find(
        (known) => known.toLowerCase() === name.toLowerCase() && !header.includes(known),
      ) ?? name,
  );

const hasText = (names: readonly string[], key: string): boolean =>
  names.includes(key) || holdsConversation(names);

/** Titles above the header fill fewer cells than it does. If a row does not, the first row is the header. */
function headerAt(rows: readonly string[][], key: string): number {
  const at = rows.findIndex((cells) => hasText(namesIn(cells, key), key));
  const filled = (cells: string[]): number => cells.filter(Boolean).length;
  return at > 0 && rows.slice(0, at).every((title) => filled(title) < filled(rows[at])) ? at : 0;
}

async function* csvRecords(
  { source, encoding, bytes }: TextFile,
  key: string,
): AsyncGenerator<TextRecord[], void> {
  // Prose is full of every separator, so only the header can tell which is meant.
  const { start, whole } = await peek(bytes, 2 ** 12);
  const firstLines = new TextDecoder(encoding).decode(start).split(/[\r\n]/);
  const roughRows = firstLines.map((line) =>
    line.split(SEPARATOR).map((cell) => cell.replaceAll('"', '').trim()),
  );
  const separator =
    SEPARATOR.exec(firstLines[headerAt(roughRows, key)])?.[0] ?? (/\.tsv/i.test(source) ? '\t' : ',');
  let header: string[] | undefined;
  for await (const { rows, lines } of readDelimited({ source, encoding, bytes: whole }, { separator })) {
    const first = header ? 0 : headerAt(rows, key) + 1;
    const names = (header ??= namesIn(rows[first - 1], key));
    const column = names.indexOf(key);
    if (!hasText(names, key)) {
      yield [{ number: lines[0], text: lacksKey(key, rows[0], "first row's columns") }];
      return;
    }
    const recordOf = (cells: string[]): unknown =>
      column < 0 ? Object.fromEntries(names.map((name, i) => [name, cells[i]])) : cells[column];
    yield rows.slice(first).map((cells, i) => ({
      number: lines[first + i],
      text:
        cells.length === names.length
          ? textIn(recordOf(cells), key)
          : new Skip('corrupt', `it has ${cells.length} cells, and the header has ${names.length}`),
    }));
  }
}

/** One of Arrow's nested rows, as JSON would give it. */
const plainRow = (row: unknown): Tree =>
  JSON.parse(
    JSON.stringify(row, (_, value: unknown) => (typeof value === 'bigint' ? Number(value) : value)),
  ) as Tree;

async function* parquetRecords({ source }: TextFile, key: string): AsyncGenerator<TextRecord[], void> {
  const file = await openParquet(source);
  const { fields } = file.schema;
  const names = fields.filter(({ type }) => isTextType(type as DataType)).map(({ name }) => name);
  let number = 0;
  if (!names.includes(key)) {
    const columns = fields
      .map(({ name }) => name)
      .filter((name) => [key, ...CONVERSATION_KEYS].includes(name));
    const isList = fields.some(({ name, type }) => name === key && DataType.isList(type));
    if (!isList && !holdsConversation(columns))
      return void (yield [{ number: 1, text: lacksKey(key, names, 'columns of text') }]);
    for await (const batch of file.batches({ columns, rows: PARQUET_BATCH_ROWS }))
      yield Array.from(batch, (row) => ({ number: ++number, text: textIn(plainRow(row), key) }));
    return;
  }
  for await (const batch of file.batches({ columns: [key], rows: PARQUET_BATCH_ROWS }))
    yield Array.from(batch.getChild(key) as Iterable<string | null>, (text) => ({
      number: ++number,
      text: checked(text ?? ''),
    }));
}

/** Each record's text under `key`, or else its conversation. A table with neither gives one record, which says so. */
export function recordsOf(file: TextFile, key: string): AsyncGenerator<TextRecord[], void> {
  return (file.format === 'csv' ? csvRecords : file.format === 'parquet' ? parquetRecords : jsonRecords)(
    file,
    key,
  );
}
