// Which files hold tokens or text, by their names, and what the others are.
import { basename } from 'node:path';
import { unpackedName } from '../inputs/list-files.js';

export type Format = 'bin' | 'text' | 'jsonl' | 'json' | 'csv' | 'parquet';

const ENDINGS: Record<Format, RegExp> = {
  bin: /\.(bin|u16|npy)$/,
  text: /\.(txt|text|md|raw)$/,
  jsonl: /\.(jsonl|ndjson)$/,
  json: /\.json$/,
  csv: /\.(csv|tsv)$/,
  parquet: /\.(parquet|pq)$/,
};

/** Files of these formats are as often about a corpus as part of it. */
export const MAY_BE_METADATA: readonly Format[] = ['json', 'csv', 'parquet'];

interface OtherFormat {
  readonly ending?: RegExp;
  /** Its first bytes, a character for each. */
  readonly start: string;
  readonly advice: string;
}

const OTHER_FORMATS: readonly OtherFormat[] = [
  { ending: /\.xz$/, start: '\xfd7zXZ', advice: 'packed with xz: unpack it with xz -d' },
  { ending: /\.bz2$/, start: 'BZh91AY', advice: 'packed with bzip2: unpack it with bzip2 -d' },
  { ending: /\.7z$/, start: '7z\xbc\xaf', advice: 'a 7z archive: unpack it first' },
  { ending: /\.rar$/, start: 'Rar!\x1a', advice: 'a RAR archive: unpack it first' },
  {
    ending: /\.(arrow|feather)$/,
    start: 'ARROW1',
    advice: 'an Arrow file: save it as Parquet or JSON Lines',
  },
  { ending: /\.pdf$/, start: '%PDF-', advice: 'a PDF: save its text, for instance with pdftotext' },
  {
    ending: /\.(db|sqlite3?)$/,
    start: 'SQLite format 3\0',
    advice: 'an SQLite database: export its texts as JSON Lines',
  },
  {
    ending: /\.(docx|xlsx|odt|epub|npz|pt|zip)$/,
    start: 'PK\x03\x04',
    advice: 'a zip container, as office documents, EPUB and .npz are: save what it holds as text or as .npy',
  },
  { start: 'version https://git-lfs.', advice: 'a Git LFS pointer: fetch the file with git lfs pull' },
  { start: 'PAR1\x15', advice: 'Parquet: give it a name that ends in .parquet' },
  { start: '\x93NUMPY', advice: 'a NumPy array: give it a name that ends in .npy' },
];

const plainName = (name: string): string => unpackedName(basename(name)).toLowerCase();

export function formatOf(name: string): Format | undefined {
  return (Object.keys(ENDINGS) as Format[]).find((format) => ENDINGS[format].test(plainName(name)));
}

/** What the file is and how to make it readable, if it is in a known format that is not read. */
export function otherFormatOf(name: string, start?: Buffer): string | undefined {
  const head = start?.toString('latin1') ?? '';
  const other = OTHER_FORMATS.find(
    (format) => format.ending?.test(plainName(name)) || head.startsWith(format.start),
  );
  return other && `it is ${other.advice}`;
}
