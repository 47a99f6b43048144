// A tokenizer from wherever a user has one: a file, a folder, a shard set or a model's metadata.
import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { openShards, type ShardSet, UserError } from '@millrace/core';
import {
  MANIFEST_FILE,
  MAX_VOCABULARY,
  messageOf,
  tokensAbout,
  unlessMissing,
} from '@millrace/core/internal';
import { requireExactIds } from './hugging-face.js';
import { isLlama2cTokenizer } from './llama2c.js';
import { openTokenizer } from './open.js';
import { storedCharacters } from './plain.js';
import {
  COMPANION_FILES,
  type Companions,
  type StoredTokenizer,
  textOf,
  type Tokenizer,
  type TokenizerFormat,
} from './tokenizer.js';

const TOKENIZER_ASSET = 'tokenizer';
/** Llama 3's tokenizer.json has 17 MB. */
export const MAX_TOKENIZER_BYTES = 64 * 2 ** 20;
const PICKLE_START = 0x80;

/** nanoGPT's meta.pkl. Only plain data is read, so nothing in it can run. */
async function charactersInPickle(bytes: Buffer): Promise<StoredTokenizer> {
  const { Parser } = (await import('pickleparser')).default;
  const refuse = (): never => {
    throw new Error('it holds more than plain data');
  };
  const meta = new Parser({ nameResolver: { resolve: refuse } }).parse<{ itos?: object } | null>(bytes);
  const entries = Object.entries(meta?.itos ?? {});
  const isCharacter = (value: unknown): boolean => typeof value === 'string' && [...value].length === 1;
  if (entries.length === 0 || !entries.every(([id, value], i) => Number(id) === i && isCharacter(value)))
    throw new Error("it has no table `itos` from ids to characters, as nanoGPT's meta.pkl does");
  return storedCharacters(entries.map(([, character]) => character as string));
}

async function recognise(bytes: Buffer): Promise<StoredTokenizer> {
  if (isLlama2cTokenizer(bytes)) return { format: 'llama2.c', bytes };
  if (bytes[0] === PICKLE_START) return charactersInPickle(bytes);
  const text = new TextDecoder().decode(bytes);
  if (/^\s*\{/.test(text)) return { format: 'huggingface', bytes: Buffer.from(text) };
  throw new Error(
    text.includes('<unk>')
      ? "it is a SentencePiece model. Use the .bin that llama2.c's tokenizer.py makes of it, or a tokenizer.json"
      : "it is not a tokenizer.json, llama2.c's tokenizer.bin or nanoGPT's meta.pkl",
  );
}

export async function tokenizerIn(
  bytes: Buffer,
  source: string,
  companions?: Companions,
): Promise<Tokenizer> {
  try {
    const tokenizer = await openTokenizer({ ...(await recognise(bytes)), companions });
    if (tokenizer.format === 'huggingface') requireExactIds(tokenizer.toJson());
    if (tokenizer.size > MAX_VOCABULARY)
      throw new Error(`it has more than the limit of ${MAX_VOCABULARY} ids`);
    return tokenizer;
  } catch (error) {
    throw new UserError(`${source} cannot be used as a tokenizer: ${messageOf(error)}.`, { cause: error });
  }
}

async function companionsFrom(read: (name: string) => Promise<Uint8Array | undefined>): Promise<Companions> {
  const companions: Record<string, string> = {};
  for (const name of COMPANION_FILES) {
    const bytes = await read(name);
    if (bytes) companions[name] = textOf(bytes);
  }
  return companions;
}

async function readWithinLimit(path: string): Promise<Buffer> {
  if ((await stat(path)).size > MAX_TOKENIZER_BYTES)
    throw new UserError(`${path} is larger than the limit of 64 MB for a tokenizer.`);
  return readFile(path);
}

/** Takes `bytes`, a tokenizer.json or its folder, llama2.c's tokenizer.bin, nanoGPT's meta.pkl, or a shard set. */
export async function readTokenizer(name: string): Promise<Tokenizer> {
  if (name === 'bytes') return openTokenizer({ format: 'bytes', bytes: new Uint8Array() });
  const stats = await unlessMissing(stat(name));
  if (!stats)
    throw new UserError(
      `There is no tokenizer ${name}. Give bpe, characters, bytes, or the path of a tokenizer, a model or a shard set.`,
    );
  if (stats.isDirectory()) {
    const [json, isSet] = [join(name, 'tokenizer.json'), existsSync(join(name, MANIFEST_FILE))];
    if (!isSet && existsSync(json)) return readTokenizer(json);
    if (!isSet)
      throw new UserError(
        `${name} has no tokenizer.json. A tokenizer.model or a vocab.json is not read: transformers writes tokenizer.json when it saves the tokenizer again.`,
      );
    const tokenizer = await tokenizerOfShards(await openShards(name, 'tokens'));
    if (tokenizer) return tokenizer;
    throw new UserError(`The shard set ${name} has no tokenizer.`);
  }
  const companions =
    basename(name) === 'tokenizer.json'
      ? await companionsFrom((file) => unlessMissing(readWithinLimit(join(dirname(name), file))))
      : {};
  return tokenizerIn(await readWithinLimit(name), name, companions);
}

/** `undefined` for token files that were converted without one. */
export async function tokenizerOfShards(shards: ShardSet): Promise<Tokenizer | undefined> {
  const [about, bytes] = [tokensAbout(shards).tokenizer, await shards.asset(TOKENIZER_ASSET)];
  const companions = await companionsFrom((name) => shards.asset(name));
  return about && bytes && openTokenizer({ format: about.format as TokenizerFormat, bytes, companions });
}

/** For a shard set, by name. */
export function tokenizerAssets({ bytes, companions = {} }: StoredTokenizer): [string, Uint8Array][] {
  const files = Object.entries(companions).map(([name, text]): [string, Buffer] => [name, Buffer.from(text)]);
  return [[TOKENIZER_ASSET, bytes], ...files];
}

/** For a model's metadata. */
export function tokenizerMetadata({ format, bytes, companions }: StoredTokenizer): Record<string, string> {
  return { ...companions, tokenizer_format: format, tokenizer: Buffer.from(bytes).toString('base64') };
}

export async function tokenizerOfMetadata(
  metadata: Readonly<Record<string, string | undefined>> = {},
): Promise<Tokenizer | undefined> {
  const { tokenizer_format: format, tokenizer } = metadata;
  if (tokenizer === undefined) return undefined;
  const companions = Object.fromEntries(
    COMPANION_FILES.flatMap((name) => (metadata[name] === undefined ? [] : [[name, metadata[name]]])),
  );
  return openTokenizer({
    format: format as TokenizerFormat,
    bytes: Buffer.from(tokenizer, 'base64'),
    companions,
  }).catch(() => {
    throw new UserError('The tokenizer that is stored with the weights is damaged.');
  });
}
