// The passes of a conversion of tokens: survey the sources to settle the splits, then encode on workers and write.
import { fromPull, type Split, toPull, UserError } from '@millrace/core';
import type { OperatorFunction } from 'rxjs';
import type { ConvertOptions } from '../conversion/request.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { onWorkers } from '../worker-pool.js';
import { BinSplits } from './bin-splits.js';
import type { Ids } from './bins.js';
import type { Chunk, Corpus } from './corpus.js';
import { PASSAGE_TOKENS, PassageSample } from './passages.js';
import type { Source } from './sources.js';
import { TextSplits } from './text-splits.js';
import { TokenSink } from './token-sink.js';
import { openTokenizer } from './tokenizers/open.js';
import { storedCharacters } from './tokenizers/plain.js';
import type { Tokenizer } from './tokenizers/tokenizer.js';
import type { Encoded, EncodeTask } from './worker.js';

/** Of a held-out split's passages, the shares in the training split that get a note and that are refused. */
const OVERLAP = { noted: 0.05, refused: 0.5, fewestPassages: 8 };

interface Progress {
  readonly items: number;
  readonly bytes: number;
}

export interface FillOptions extends Pick<ConvertOptions, 'threads' | 'crew'> {
  readonly valShare: number;
  readonly isShareGiven: boolean;
  readonly seed: number;
  /** `undefined` to learn the characters of the text. */
  readonly tokenizer?: Tokenizer;
}

const isText = ({ format }: Source): boolean => format !== 'bin';

function encoding(
  tokenizer: Tokenizer | undefined,
  { threads, crew }: FillOptions,
): OperatorFunction<Chunk, Chunk & Partial<Pick<Encoded, 'lengths'>>> {
  const shared = new Uint8Array(new SharedArrayBuffer(tokenizer?.bytes.length ?? 0));
  shared.set(tokenizer?.bytes ?? []);
  return onWorkers(
    'tokens/worker.js',
    async (chunk, run) => {
      if (!tokenizer || chunk.pieces.length === 0) return chunk;
      const task: EncodeTask = { stored: { format: tokenizer.format, bytes: shared }, pieces: chunk.pieces };
      const encoded = await run<Encoded | string>('encode', task);
      if (typeof encoded === 'string')
        throw new UserError(`${chunk.source.name} cannot be encoded: ${encoded}.`);
      return { ...chunk, ...encoded };
    },
    threads,
    { crew },
  );
}

/** Refuses held-out inputs that are mostly excerpts of the training inputs, and notes any other overlap. */
function overlapNotes(passages: PassageSample, sources: readonly Source[]): string[] {
  return (['val', 'test'] as const).flatMap((split) => {
    const overlap = passages.overlap(split);
    if (overlap.passages < OVERLAP.fewestPassages || overlap.share < OVERLAP.noted) return [];
    const finding = `About ${Math.round(100 * overlap.share)}% of the ${split} data also stands in the training data, in passages of ${PASSAGE_TOKENS} tokens or more`;
    const given = sources.find((source) => source.split === split);
    if (!given || overlap.share < OVERLAP.refused) return `${finding}, which scores will leave out.`;
    throw new UserError(`${finding}. Cut it out of the training inputs, or leave out ${given.name}.`);
  });
}

export async function* fill(
  writer: ShardWriter,
  corpus: Corpus,
  options: FillOptions,
): AsyncGenerator<Progress> {
  const { valShare, isShareGiven, seed } = options;
  const [bins, texts] = [new BinSplits(valShare, isShareGiven), new TextSplits(valShare, seed)];
  yield* bins.survey(corpus);
  const characters = !options.tokenizer && corpus.sources.some(isText) ? new Set<string>() : undefined;
  for (const isHeldOut of [true, false]) {
    for await (const { source, pieces } of corpus.chunks(
      (source) => isText(source) && (source.split !== 'train') === isHeldOut,
    )) {
      for (const piece of pieces) {
        texts.survey(source, piece);
        if (characters) for (const character of piece.text) characters.add(character);
      }
      yield { items: 0, bytes: 0 };
    }
  }
  const howTextIsSplit = texts.decide();
  const sorted = [...(characters ?? [])].sort((a, b) => Number(a.codePointAt(0)) - Number(b.codePointAt(0)));
  const tokenizer = characters ? await openTokenizer(storedCharacters(sorted)) : options.tokenizer;
  for (const skipped of bins.copies.values()) writer.skip(skipped);

  const [sink, passages] = [new TokenSink(writer, tokenizer), new PassageSample()];
  /** The first `kept` go to `split`, and the rest validate. */
  async function write(ids: Ids, kept: number, source: Source, split: Split): Promise<void> {
    for (const [part, to] of [
      [ids.subarray(0, kept), split],
      [ids.subarray(kept), 'val'],
    ] as const) {
      passages.add(part, to);
      await sink.add(part, source, to);
    }
  }
  const chunks = fromPull(() => corpus.chunks((source) => !bins.copies.has(source))).pipe(
    encoding(tokenizer, options),
  );
  for await (const { source, ids = new Uint32Array(), lengths = [], pieces, skipped, bytes } of toPull(
    chunks,
  )) {
    for (const skip of skipped) writer.skip(skip);
    if (!isText(source)) await write(ids, bins.keeps(source, ids.length), source, source.split);
    for (let i = 0, at = 0; i < pieces.length; at += lengths[i++]) {
      const { text, opensDocument, record } = pieces[i];
      const placement = texts.place(source, pieces[i]);
      if ('split' in placement) {
        const kept = Math.floor((lengths[i] * Math.min(placement.length, text.length)) / text.length);
        await write(ids.subarray(at, at + lengths[i]), kept, source, placement.split);
      } else if (opensDocument) {
        const detail = `the same document is in the ${placement.heldOutAs} data, and stays held out`;
        writer.skip({
          source: record ? `${source.name}:${record}` : source.name,
          reason: 'duplicate',
          detail,
        });
      }
    }
    yield { items: sink.written, bytes };
  }

  const starts = (['val', 'test'] as const)
    .flatMap((split) => sink.segmentsOf(split))
    .map(({ source, split, continues }) =>
      split === 'val' && howTextIsSplit && !continues
        ? howTextIsSplit
        : `The ${split} data starts ${continues ? 'inside' : 'with'} ${source}.`,
    );
  const widths = [...corpus.inferredTypes].flatMap(([type, name]) =>
    type === 'uint16' ? [] : `${name} has no header, and is read as ${type} ids. --dtype says otherwise.`,
  );
  await sink.finish([...overlapNotes(passages, corpus.sources), ...widths, ...new Set(starts)]);
}
