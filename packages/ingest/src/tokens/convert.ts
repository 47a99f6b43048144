// Token files and text to shards: choose the sources, survey them if that is needed, encode on workers, write.
import { resolve } from 'node:path';
import { fromPull, toPull, UserError } from '@millrace/core';
import { sha256, sum } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { type ConvertEvent, type ConvertOptions, inputsOf } from '../conversion/request.js';
import { listSources, type SourceFile } from '../conversion/sources.js';
import { type ShardWriter, writeShardSet } from '../conversion/shard-writer.js';
import { unpacked } from '../inputs/content.js';
import { streamsOf } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import { onWorkers } from '../worker-pool.js';
import { readBin } from './bins.js';
import { chooseSources, type Source, type ChosenSources } from './sources.js';
import { type Piece, readJsonLines, readPlainText, type TextOptions } from './text.js';
import { type Ids, TokenSink } from './token-sink.js';
import { MAX_TOKENIZER_BYTES, readTokenizer, tokenizerIn } from './tokenizers/find.js';
import { openTokenizer } from './tokenizers/open.js';
import { storedCharacters } from './tokenizers/plain.js';
import type { Tokenizer } from './tokenizers/tokenizer.js';
import type { EncodeTask } from './worker.js';

export interface ConvertTokensOptions extends ConvertOptions {
  /** `characters` (the default for text), or what `readTokenizer` takes. */
  readonly tokenizer?: string;
  /** The key of each JSON line that holds its text. `text` unless given. */
  readonly textKey?: string;
}

/** Part of a source: ids, or text to encode. */
interface Chunk {
  readonly source: Source;
  readonly ids?: Ids;
  readonly pieces: readonly Piece[];
  readonly skipped: readonly Skipped[];
  /** In ids or characters. */
  readonly size: number;
  readonly bytes: number;
}

async function* chunksOf(
  files: readonly SourceFile[],
  { used }: ChosenSources,
  options: TextOptions,
): AsyncGenerator<Chunk> {
  let index = 0;
  for await (const stream of streamsOf(files)) {
    const source = used.get(index++);
    if (!source) continue;
    const [bytes, read] = [
      unpacked(source.name, stream.bytes),
      source.format === 'jsonl' ? readJsonLines : readPlainText,
    ];
    if (source.format === 'bin') {
      for await (const ids of readBin(source.name, bytes))
        yield { source, ids, pieces: [], skipped: [], size: ids.length, bytes: stream.reached() };
      continue;
    }
    let isEmpty = true;
    for await (const parts of read(source.name, bytes, options)) {
      const [pieces, skipped] = [
        parts.filter((part) => 'text' in part),
        parts.filter((part) => 'reason' in part),
      ];
      yield {
        source,
        pieces,
        skipped,
        size: sum(pieces.map(({ text }) => text.length)),
        bytes: stream.reached(),
      };
      isEmpty &&= parts.length === 0;
    }
    const skipped = [{ source: source.name, reason: 'empty', detail: 'it holds no text' } as const];
    if (isEmpty) yield { source, pieces: [], skipped, size: 0, bytes: stream.reached() };
  }
}

async function* fill(
  writer: ShardWriter,
  files: readonly SourceFile[],
  sources: ChosenSources,
  options: ConvertTokensOptions,
  given?: Tokenizer,
): AsyncGenerator<{ items: number; bytes: number }> {
  for (const skipped of sources.skipped) writer.skip(skipped);
  const [text, bin] = [false, true].map((isBin) =>
    [...sources.used.values()].find(({ format }) => (format === 'bin') === isBin),
  );
  if (bin && !given && (text || options.tokenizer)) {
    throw new UserError(
      `${bin.name} holds ids, so characters cannot be learnt from ${text?.name ?? 'it'}. Name the tokenizer that made it with --tokenizer.`,
    );
  }
  const chunks = (): AsyncGenerator<Chunk> =>
    chunksOf(files, sources, {
      marksDocuments: given?.start !== undefined,
      textKey: options.textKey ?? 'text',
    });

  // A first pass finds the characters, and the place from which the training data validates.
  const characters = text && !given ? new Set<string>() : undefined;
  let trainingSize = 0;
  for await (const { source, pieces, size } of characters || sources.valShare > 0 ? chunks() : []) {
    if (source.split === 'train') trainingSize += size;
    if (characters) for (const piece of pieces) for (const character of piece.text) characters.add(character);
    yield { items: 0, bytes: 0 };
  }
  let toTrain = sources.valShare > 0 ? Math.floor(trainingSize * (1 - sources.valShare)) : Infinity;
  const sorted = [...(characters ?? [])].sort((a, b) => Number(a.codePointAt(0)) - Number(b.codePointAt(0)));
  const tokenizer = characters ? await openTokenizer(storedCharacters(sorted)) : given;

  const shared = new Uint8Array(new SharedArrayBuffer(tokenizer?.bytes.length ?? 0));
  shared.set(tokenizer?.bytes ?? []);
  const encoded = fromPull(chunks).pipe(
    onWorkers(
      'tokens/worker.js',
      async ({ pieces, ...chunk }, run) => {
        if (!tokenizer || pieces.length === 0) return { ids: new Uint32Array(), ...chunk };
        const task: EncodeTask = { stored: { format: tokenizer.format, bytes: shared }, pieces };
        const ids = await run<Uint32Array | string>('encode', task);
        if (typeof ids === 'string') throw new UserError(`${chunk.source.name} cannot be encoded: ${ids}.`);
        return { ...chunk, ids };
      },
      options.threads,
      { crew: options.crew },
    ),
  );
  const sink = new TokenSink(writer, tokenizer);
  for await (const { source, ids, skipped, size, bytes } of toPull(encoded)) {
    for (const skip of skipped) writer.skip(skip);
    const from = { source: source.name, isText: source.format !== 'bin' };
    const cut =
      source.split !== 'train' || toTrain >= size ? ids.length : Math.floor((ids.length * toTrain) / size);
    await sink.add(ids.subarray(0, cut), from, source.split);
    await sink.add(ids.subarray(cut), from, 'val');
    if (source.split === 'train') toTrain = Math.max(0, toTrain - size);
    yield { items: sink.written, bytes };
  }
  await sink.finish();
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

/** Converts token files, text and JSON Lines into a shard set with a row for each token. */
export function convertTokens(options: ConvertTokensOptions): Observable<ConvertEvent> {
  const { tokenizer: name = 'characters', textKey = 'text' } = options;
  return fromPull(async function* () {
    const named = name === 'characters' ? undefined : await readTokenizer(name);
    const files = (await listSources(inputsOf(options), options)).filter(
      ({ absolute }) => absolute !== resolve(name),
    );
    let found: { source: string; tokenizer: Tokenizer } | undefined;
    const sources = await chooseSources(files, options, async ({ source, bytes }) => {
      if (named) return;
      const tokenizer = await tokenizerIn(await contentOf(source, bytes), source);
      if (found && Buffer.compare(found.tokenizer.bytes, tokenizer.bytes) !== 0)
        throw new UserError(
          `${found.source} and ${source} have different vocabularies, so their ids cannot be mixed.`,
        );
      found = { source, tokenizer };
    });
    const tokenizer = named ?? found?.tokenizer;
    const settings = {
      val_share: sources.valShare,
      splits: sha256([...sources.used].map(([index, { split }]) => `${index} ${split}`).join()),
      tokenizer: tokenizer ? `${tokenizer.format} ${sha256(tokenizer.bytes)}` : options.tokenizer,
      text_key: textKey,
    };
    // Naming the one input after --val too makes a set that is only for evaluating.
    const isAllHeldOut =
      sources.used.size > 0 && ![...sources.used.values()].some(({ split }) => split === 'train');
    const plan = {
      kind: 'tokens',
      options: isAllHeldOut ? { ...options, inputs: [] } : options,
      files,
      settings,
    };
    yield* writeShardSet(plan, (writer) => fill(writer, files, sources, options, tokenizer));
  });
}
