// Learns a BPE during a conversion. The text waits on disk until its splits are decided, the training split's words are
// counted, and then a TokenPlacer encodes it all and is told where each piece belongs.
import { fromPull, toPull, UserError } from '@millrace/core';
import { asBuffer } from '@millrace/core/internal';
import { GatheredRows } from '../conversion/gathered-rows.js';
import type { Chunk, RowEntry, Work } from '../conversion/reader.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import { onWorkers } from '../worker-pool.js';
import { keyed, type TokenContext, type TokenRow } from './encode-rows.js';
import { wordEndBefore } from './pieces.js';
import { type KeyedPiece, type Placement, TextSplits } from './text-splits.js';
import { TokenPlacer } from './token-placer.js';
import { learnBpe } from './tokenizers/bpe.js';
import { openTokenizer } from './tokenizers/open.js';
import { WordCounts } from './tokenizers/word-counts.js';

/** More text hardly changes the merges, so a larger corpus is sampled. */
const MOST_CHARACTERS = 1e9;
/** In characters, for a trip to a worker. */
const TASK_LENGTH = { counting: 2 ** 20, encoding: 2 ** 17 };

interface Facts extends KeyedPiece, Pick<TokenRow, 'name' | 'record'> {}
type Content = Pick<TokenRow, 'messages'> & { readonly text: string };
type PlacedEntry = RowEntry<TokenRow & Content>;

const trainedLength = (length: number, placement?: Placement): number =>
  placement && 'split' in placement && placement.split === 'train' ? Math.min(length, placement.length) : 0;

/** As ChatML has them between its special tokens. */
const textsOf = ({ text, messages }: Content): string[] =>
  messages?.map(({ role, content }) => `${role}\n${content}`) ?? [text];

function* inChunks(all: Iterable<PlacedEntry>, length: number): Generator<{ entries: PlacedEntry[] }> {
  let [entries, held] = [[] as PlacedEntry[], 0];
  for (const entry of all) {
    entries.push(entry);
    if ((held += entry.row.text.length) < length) continue;
    yield { entries };
    [entries, held] = [[], 0];
  }
  if (entries.length > 0) yield { entries };
}

export class BpePlacer extends GatheredRows<Facts> {
  private readonly texts: TextSplits;
  private work!: Work;
  private encoder: TokenPlacer | undefined;

  constructor(
    writer: ShardWriter,
    private readonly context: TokenContext,
  ) {
    super(writer);
    this.texts = new TextSplits(writer.plan.shares.val_share);
  }

  prepare(chunks: AsyncIterable<Chunk<TokenRow>>, work: Work): AsyncIterable<Chunk<TokenRow>> {
    return keyed(chunks, this.writer.plan.shares.seed, (this.work = work));
  }

  add({ row: { name, record, opensDocument, key, text, messages }, split }: RowEntry<TokenRow>): void {
    if (text === undefined) throw new UserError(`${name} holds ids, from which no tokenizer can be learnt.`);
    const facts = { name, record, opensDocument, key, split, length: text.length, isWhole: messages && true };
    this.gather(facts, Buffer.from(JSON.stringify({ text, messages })));
  }

  async *finish(): AsyncGenerator<void> {
    const { writer, context, texts, work } = this;
    for (const isHeldOut of [true, false]) yield* texts.survey(this.pieces(), isHeldOut);
    texts.decide();
    const words = yield* this.countWords();
    // An interruption ends a loop over workers early, and the conversion at its next turn.
    yield;
    const [first] = this.pieces();
    if (first && words.size === 0) throw new UserError('There is no training text to learn a BPE from.');
    const tokenizer = await openTokenizer(yield* learnBpe(words, first && context.bpe?.size));
    words.clear();

    const note = `A BPE of ${tokenizer.size.toLocaleString('en-US')} ids was learnt from the training split.`;
    const encoder = (this.encoder = new TokenPlacer(writer, { ...context, tokenizer }, undefined, [note]));
    for await (const { entries } of encoder.prepare(inChunks(this.entries(), TASK_LENGTH.encoding), work)) {
      for (const entry of entries)
        if ('row' in entry) encoder.add(entry);
        else writer.skip(entry.skipped);
      yield;
    }
    yield;
    encoder.seal();
    encoder.sealed({ id: 'encoded' });
    yield* encoder.finish();
  }

  override close(): void {
    super.close();
    this.encoder?.close();
  }

  private *pieces(): Generator<Facts> {
    for (const { rows } of this.blocks()) yield* rows;
  }

  /** A piece whose end validates comes as two, so that no token has text of both splits. */
  private *entries(isWanted: (facts: Facts) => boolean = () => true): Generator<PlacedEntry> {
    const place = this.texts.placer();
    for (const block of this.blocks()) {
      for (const [index, facts] of block.rows.entries()) {
        const [{ name, record, opensDocument, split, length }, placement] = [facts, place(facts)];
        if (!isWanted(facts)) continue;
        const { text, messages } = JSON.parse(asBuffer(block.valuesOf(index)).toString()) as Content;
        const row = { name, record, opensDocument, text, messages, placement };
        if (!('split' in placement) || placement.length === 0 || placement.length >= length) {
          yield { row, split };
          continue;
        }
        const cut = wordEndBefore(text, placement.length);
        yield { row: { ...row, text: text.slice(0, cut) }, split };
        const end = { text: text.slice(cut), opensDocument: false, placement: { ...placement, length: 0 } };
        yield { row: { ...row, ...end }, split };
      }
    }
  }

  private *trainingEntries(): Generator<PlacedEntry> {
    const place = this.texts.placer();
    let characters = 0;
    for (const facts of this.pieces()) characters += trainedLength(facts.length, place(facts));
    // A key's high bits have drawn the split.
    const isSampled = ({ key = 0n }: Facts): boolean =>
      Number(BigInt.asUintN(32, key)) / 2 ** 32 < MOST_CHARACTERS / characters;
    for (const entry of this.entries(isSampled))
      if (trainedLength(entry.row.text.length, entry.row.placement) > 0) yield entry;
  }

  private async *countWords(): AsyncGenerator<void, Map<string, number>> {
    const { threads, cluster } = this.context;
    const counting = onWorkers<{ entries: PlacedEntry[] }, Map<string, number>>(
      'tokens/tokenizers/word-counts.js',
      ({ entries }, run) =>
        run(
          'countWords',
          entries.flatMap(({ row }) => textsOf(row)),
        ),
      threads,
      { cluster },
    );
    const words = new WordCounts();
    const counted = fromPull(() => inChunks(this.trainingEntries(), TASK_LENGTH.counting)).pipe(counting);
    for await (const counts of toPull(counted, this.work.signal)) yield words.add(counts);
    return words.counts;
  }
}
