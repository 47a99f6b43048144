// Token files and text to shards: choose the sources and the tokenizer, and fill a shard set from them.
import { resolve } from 'node:path';
import { fromPull, UserError } from '@millrace/core';
import { sha256 } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { type ConvertEvent, type ConvertOptions, inputsOf } from '../conversion/request.js';
import { listSources } from '../conversion/sources.js';
import { writeShardSet } from '../conversion/shard-writer.js';
import { ID_TYPES, type IdType } from './bin-layout.js';
import { Corpus } from './corpus.js';
import { fill } from './fill.js';
import { chooseSources, type Source } from './sources.js';
import { MAX_TOKENIZER_BYTES, readTokenizer, tokenizerIn } from './tokenizers/find.js';
import type { Tokenizer } from './tokenizers/tokenizer.js';

export interface ConvertTokensOptions extends ConvertOptions {
  /** `characters` (the default for text), or what `readTokenizer` takes. */
  readonly tokenizer?: string;
  /** The key or column of each record that holds its text. `text` unless given. */
  readonly textKey?: string;
  /** The type of the ids in token files that have no header, such as `uint32`. Inferred unless given. */
  readonly dtype?: string;
}

function idTypeOf(dtype: string | undefined): IdType | undefined {
  if (dtype === undefined || Object.hasOwn(ID_TYPES, dtype)) return dtype as IdType | undefined;
  throw new UserError(`--dtype ${dtype} is not one of ${Object.keys(ID_TYPES).join(', ')}.`);
}

function refuseCharactersForIds(sources: readonly Source[], wereAskedFor: boolean): void {
  const [text, bin] = [false, true].map((isBin) =>
    sources.find(({ format }) => (format === 'bin') === isBin),
  );
  if (!bin || !(text || wereAskedFor)) return;
  throw new UserError(
    `${bin.name} holds ids, so characters cannot be learnt from ${text?.name ?? 'it'}. Name the tokenizer that made it with --tokenizer.`,
  );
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

/** Converts token files, text and files of documents into a shard set with a row for each token. */
export function convertTokens(options: ConvertTokensOptions): Observable<ConvertEvent> {
  const { tokenizer: name = 'characters', textKey = 'text', seed = 0, threads, crew } = options;
  return fromPull(async function* () {
    const dtype = idTypeOf(options.dtype);
    const named = name === 'characters' ? undefined : await readTokenizer(name);
    const files = (await listSources(inputsOf(options), options)).filter(
      ({ absolute }) => absolute !== resolve(name),
    );
    let found: { source: string; tokenizer: Tokenizer } | undefined;
    const { used, skipped, valShare } = await chooseSources(
      files,
      { ...options, textKey },
      async ({ source, bytes }) => {
        if (named) return;
        const tokenizer = await tokenizerIn(await contentOf(source, bytes), source);
        if (found && Buffer.compare(found.tokenizer.bytes, tokenizer.bytes) !== 0)
          throw new UserError(
            `${found.source} and ${source} have different vocabularies, so their ids cannot be mixed.`,
          );
        found = { source, tokenizer };
      },
    );
    const tokenizer = named ?? found?.tokenizer;
    const corpus = new Corpus(files, used, {
      marksDocuments: tokenizer?.start !== undefined,
      textKey,
      dtype,
    });
    if (!tokenizer) refuseCharactersForIds(corpus.sources, options.tokenizer !== undefined);
    const isShareGiven = options.valShare !== undefined;
    const settings = {
      val_share: valShare,
      seed,
      splits: sha256([isShareGiven, ...[...used].map(([index, { split }]) => `${index} ${split}`)].join()),
      tokenizer: tokenizer ? `${tokenizer.format} ${sha256(tokenizer.bytes)}` : options.tokenizer,
      text_key: textKey,
      dtype,
    };
    // Naming the one input after --val too makes a set that is only for evaluating.
    const isAllHeldOut = used.size > 0 && !corpus.sources.some(({ split }) => split === 'train');
    const plan = {
      kind: 'tokens',
      options: isAllHeldOut ? { ...options, inputs: [] } : options,
      files,
      settings,
    };
    yield* writeShardSet(plan, (writer) => {
      for (const skip of skipped) writer.skip(skip);
      return fill(writer, corpus, { valShare, isShareGiven, seed, tokenizer, threads, crew });
    });
  });
}
