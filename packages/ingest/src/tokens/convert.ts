// Reads text and token files: chooses the sources and the tokenizer, and gives documents in pieces.
import { resolve } from 'node:path';
import { UserError } from '@millrace/core';
import { sha256 } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { convert } from '../conversion/conversion.js';
import { rowsOf } from '../conversion/pipeline.js';
import type { Chunk, Entry, Reader, Work } from '../conversion/reader.js';
import type { ConvertEvent, ConvertOptions, ReaderOptions } from '../conversion/request.js';
import { keyWith, listingOf, listSources, type SourceFile } from '../conversion/sources.js';
import { unpacked } from '../inputs/content.js';
import { streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import { ID_TYPES, type IdType } from './bin-layout.js';
import { readBin } from './bins.js';
import { marksDocuments, type TokenContext, type TokenRow } from './encode-rows.js';
import { chooseSources, type FoundSource, type Source } from './sources.js';
import { type TextPiece, TOKENS } from './storage.js';
import { openText, readText, type TextOptions } from './text.js';
import { requireVocabSize } from './tokenizers/bpe.js';
import { MAX_TOKENIZER_BYTES, readTokenizer, tokenizerIn } from './tokenizers/find.js';
import type { Tokenizer } from './tokenizers/tokenizer.js';

interface TokenChoices {
  /** `characters` (the default for text), `bpe` to learn one, what `readTokenizer` takes, or one that is open. */
  readonly tokenizer?: string | Tokenizer;
  /** How many ids `bpe` has. Unless given, it suits the amount of training text. */
  readonly vocabSize?: number;
  /** The key or column of each record that holds its text. `text` unless given. */
  readonly textKey?: string;
  /** The type of the ids in token files that have no header, such as `uint32`. Inferred unless given. */
  readonly dtype?: string;
}

export interface ReadTokensOptions extends ReaderOptions, TokenChoices {}
export interface ConvertTokensOptions extends ConvertOptions, TokenChoices {}

/** A file with those of its streams that are used, by their place in it. */
type TokenUnit = SourceFile & { readonly sources: ReadonlyMap<number, Source> };

function idTypeOf(dtype: string | undefined): IdType | undefined {
  if (dtype === undefined || Object.hasOwn(ID_TYPES, dtype)) return dtype as IdType | undefined;
  throw new UserError(`--dtype ${dtype} is not one of ${Object.keys(ID_TYPES).join(', ')}.`);
}

function refuseLearningFromIds(sources: readonly Source[], asked?: string | Tokenizer): void {
  const [text, bin] = [false, true].map((isBin) =>
    sources.find(({ format }) => (format === 'bin') === isBin),
  );
  if (!bin || !(text || asked)) return;
  throw new UserError(
    `${bin.name} holds ids, so ${asked === 'bpe' ? 'a BPE' : 'characters'} cannot be learnt from ${text?.name ?? 'it'}. Name the tokenizer that made it with --tokenizer.`,
  );
}

function bpeOf({ tokenizer, vocabSize: size }: TokenChoices): TokenContext['bpe'] {
  if (size === undefined) return tokenizer === 'bpe' ? {} : undefined;
  if (tokenizer !== 'bpe')
    throw new UserError('--vocab-size is for a tokenizer that is learnt: add --tokenizer bpe.');
  requireVocabSize(size);
  return { size };
}

async function contentOf(source: string, bytes: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of bytes) {
    if ((length += chunk.length) > MAX_TOKENIZER_BYTES)
      throw new UserError(`${source} is larger than the limit of 64 MB for a tokenizer.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

const companionsKey = ({ companions = {} }: Partial<Tokenizer> = {}): string | undefined =>
  Object.keys(companions).length > 0 ? sha256(JSON.stringify(companions)) : undefined;

function unitsOf(used: readonly FoundSource[]): TokenUnit[] {
  const files = new Map<SourceFile, FoundSource[]>();
  for (const source of used) if (!files.get(source.file)?.push(source)) files.set(source.file, [source]);
  return Array.from(files, ([file, sources]) => ({
    ...file,
    key: keyWith(
      file,
      sources.map(({ member, name, format, split, idType }) => [member, name, format, split, idType]),
    ),
    sources: new Map(sources.map((source) => [source.member, source])),
  }));
}

async function* read(
  { pending }: Work<TokenUnit>,
  options: TextOptions & { readonly dtype?: IdType },
): AsyncGenerator<Chunk<TokenRow>> {
  let [unit, member, index, document] = [undefined as TokenUnit | undefined, 0, 0, 0];
  for await (const stream of streamsOf(pending)) {
    if (stream.file !== unit) [unit, member, index] = [stream.file, 0, 0];
    const source = unit.sources.get(member++);
    if (!source) continue;
    const [{ name, format, split, idType }, first] = [source, index];
    function entryOf(part: Omit<TokenRow, 'name'> | Skipped): Entry<TokenRow> {
      if ('reason' in part) return { unit, index: index++, skipped: part };
      const { text, messages, ids, record, opensDocument, inferred } = part;
      if (opensDocument) document++;
      return {
        unit,
        index: index++,
        split,
        row: { name, document, text, messages, ids, record, opensDocument, inferred },
      };
    }
    const chunkOf = (parts: Parameters<typeof entryOf>[0][]): Chunk<TokenRow> => ({
      entries: parts.map(entryOf),
      progress: { bytes: stream.reached() },
    });
    if (format === 'bin') {
      let inferred: IdType | undefined;
      for await (const ids of readBin(name, unpacked(name, stream.bytes), {
        type: idType ?? options.dtype,
        onLayout: ({ type, isInferred }) => (inferred = isInferred ? type : undefined),
      }))
        yield chunkOf([{ ids, inferred, opensDocument: index === first }]);
    } else {
      for await (const parts of readText(await openText(stream, format), options))
        if (parts.length > 0) yield chunkOf(parts);
      if (index === first) yield chunkOf([{ source: name, reason: 'empty', detail: 'it holds no text' }]);
    }
  }
}

const tokenReader: Reader<TokenRow, TokenContext, ReadTokensOptions> = async (inputs, options) => {
  const { tokenizer: name = 'characters', textKey = 'text', threads, cluster } = options;
  const dtype = idTypeOf(options.dtype);
  const bpe = bpeOf(options);
  const isLearnt = bpe || name === 'characters';
  const named = typeof name !== 'string' ? name : isLearnt ? undefined : await readTokenizer(name);
  const listed = (await listSources(inputs, options)).filter(
    ({ absolute }) => typeof name !== 'string' || absolute !== resolve(name),
  );
  let found: { source: string; tokenizer: Tokenizer } | undefined;
  const { used, skipped } = await chooseSources(listed, inputs, textKey, async ({ source, bytes }) => {
    if (named || bpe) return;
    const tokenizer = await tokenizerIn(await contentOf(source, bytes), source);
    if (found && Buffer.compare(found.tokenizer.bytes, tokenizer.bytes) !== 0)
      throw new UserError(
        `${found.source} and ${source} have different vocabularies, so their ids cannot be mixed.`,
      );
    found = { source, tokenizer };
  });
  const tokenizer = named ?? found?.tokenizer;
  if (!tokenizer) refuseLearningFromIds(used, options.tokenizer);
  // Naming the one input after --val too makes a set that is only for evaluating.
  const isAllHeldOut = used.length > 0 && !used.some(({ split }) => split === 'train');
  const context = {
    tokenizer,
    bpe,
    threads,
    cluster,
    sources: new Map(used.map((source) => [source.name, source])),
  };
  const how = { marksDocuments: marksDocuments(context), textKey, dtype };
  return {
    ...listingOf(isAllHeldOut ? { ...inputs, train: [] } : inputs, listed),
    settings: {
      tokenizer: tokenizer ? `${tokenizer.format} ${sha256(tokenizer.bytes)}` : options.tokenizer,
      vocab_size: bpe?.size,
      companions: companionsKey(tokenizer),
      text_key: textKey,
      dtype,
    },
    hasVal: inputs.val.length > 0 || used.some(({ split }) => split === 'val'),
    survey: () =>
      Promise.resolve({
        context,
        skipped,
        units: unitsOf(used),
        read: (work: Work<TokenUnit>) => read(work, how),
      }),
  };
};

/** The documents of text files, and the ids of token files. `writeShards` encodes the text with this `tokenizer`. */
export function readTokens(
  inputs: readonly string[],
  options: ReadTokensOptions = {},
): Observable<TextPiece> {
  return rowsOf(TOKENS, tokenReader, inputs, options);
}

/** Converts token files, text and files of documents into a shard set with a row for each token. */
export function convertTokens(options: ConvertTokensOptions): Observable<ConvertEvent> {
  return convert(TOKENS, tokenReader, options);
}
