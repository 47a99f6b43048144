// Places gathered ids: surveys them to decide the splits, learns the characters if need be, and writes the shards.
import { type ShardSet, type Split, UserError } from '@millrace/core';
import { TOKEN_COLUMN } from '@millrace/core/internal';
import { type GatheredBlock, GatheredRows, type Values } from '../conversion/gathered-rows.js';
import type { Chunk, RowEntry, Work } from '../conversion/reader.js';
import type { ShardWriter } from '../conversion/shard-writer.js';
import type { IdType } from './bin-layout.js';
import { BinSplits } from './bin-splits.js';
import type { Ids } from './bins.js';
import { openChatFormat } from './chat/chat-format.js';
import { conversationKey } from './chat/conversation-index.js';
import { type Chunks, encodeRows, sourceOf, type TokenContext, type TokenRow } from './encode-rows.js';
import { PASSAGE_TOKENS, PassageSample } from './passages.js';
import type { Source } from './sources.js';
import { type KeyedPiece, TextSplits } from './text-splits.js';
import { TokenSink } from './token-sink.js';
import { tokenizerOfShards } from './tokenizers/find.js';
import { openTokenizer } from './tokenizers/open.js';
import { storedCharacters } from './tokenizers/plain.js';

/** Of a held-out split's passages, the shares in the training split that get a note and that are refused. */
const OVERLAP = { noted: 0.05, refused: 0.5, fewestPassages: 8 };
const CODE_POINTS = 0x110000;

/** What waits of a row, beside its ids. Those of a token file have no characters. */
interface Facts
  extends
    KeyedPiece,
    Pick<TokenRow, 'name' | 'record' | 'inferred' | 'answers' | 'isShortened' | 'placement'> {
  /** A conversation's key for held-out scores. */
  readonly content?: number;
}

interface Row {
  readonly facts: Facts;
  readonly source: Source;
  readonly block: GatheredBlock<Facts>;
  readonly index: number;
}

function mapped(values: Values, table: Uint32Array): Ids {
  const ids = new Uint32Array(values.length);
  for (let i = 0; i < ids.length; i++) ids[i] = table[values[i]];
  return ids;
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

export class TokenPlacer extends GatheredRows<Facts> {
  /** In the order of the rows. */
  private readonly sources: Source[] = [];
  private readonly bins = new BinSplits();
  private readonly texts: TextSplits;

  /** `givenShare` is the one that the user has named, if any. */
  constructor(
    writer: ShardWriter,
    private readonly context: TokenContext,
    private readonly givenShare?: number,
    private readonly notes: readonly string[] = [],
  ) {
    super(writer);
    this.texts = new TextSplits(writer.plan.shares.val_share);
  }

  prepare(chunks: Chunks, work: Work): AsyncIterable<Chunk<TokenRow>> {
    return encodeRows(chunks, this.context, this.writer.plan.shares.seed, work);
  }

  add({
    row: { name, record, opensDocument, text = '', key, inferred, answers, isShortened, placement, ids },
    split,
  }: RowEntry<TokenRow>): void {
    const facts: { -readonly [Key in keyof Facts]: Facts[Key] } = {
      name,
      split,
      opensDocument,
      length: text.length,
      key,
      record,
    };
    if (placement) facts.placement = placement;
    if (inferred) facts.inferred = inferred;
    if (isShortened) facts.isShortened = true;
    if (answers) Object.assign(facts, { answers, isWhole: true, content: conversationKey(text) });
    this.gather(facts, ids);
  }

  async *finish(): AsyncGenerator<void> {
    const { writer, bins, texts, sources } = this;
    const holdsConversations = yield* this.holdsConversations();
    const inferred = yield* this.surveyBins();
    for (const isHeldOut of [true, false])
      if (sources.some(({ format, split }) => format !== 'bin' && (split !== 'train') === isHeldOut))
        yield* texts.survey(this.pieces(), isHeldOut);
    const howTextIsSplit = texts.decide();
    const characters = yield* this.learnCharacters();
    const plain = characters
      ? await openTokenizer(storedCharacters(characters.map((point) => String.fromCodePoint(point))))
      : this.context.tokenizer;
    const tokenizer = plain && holdsConversations ? (await openChatFormat(plain)).tokenizer : plain;
    const idOf = new Uint32Array(characters ? CODE_POINTS : 0);
    characters?.forEach((point, id) => (idOf[point] = id));
    for (const skipped of bins.copies.values()) writer.skip(skipped);

    const [sink, passages, placeText] = [
      new TokenSink(writer, tokenizer),
      new PassageSample(),
      texts.placer(),
    ];
    for (const { facts, source, block, index } of this.rows({ isPlacing: true })) {
      if (index === 0) yield;
      const { record = 0, length, opensDocument, answers, isShortened, content: key = 0 } = facts;
      const placement = source.format === 'bin' ? undefined : (facts.placement ?? placeText(facts));
      if (placement && 'heldOutAs' in placement) {
        const detail = `the same ${answers ? 'conversation' : 'document'} is in the ${placement.heldOutAs} data, and stays held out`;
        if (opensDocument) writer.skip({ source: sourceOf(facts), reason: 'duplicate', detail });
      } else if (!bins.copies.has(source)) {
        const ids = characters ? mapped(block.valuesOf(index), idOf) : (block.valuesOf(index) as Ids);
        const kept = placement
          ? Math.floor((ids.length * Math.min(placement.length, length)) / length)
          : bins.keeps(source, ids.length);
        for (const [part, split] of [
          [ids.subarray(0, kept), placement?.split ?? source.split],
          [ids.subarray(kept), 'val'],
        ] as const) {
          if (part.length === 0) continue;
          block.place(index, split, part.length);
          // Conversations share their template's text, and often a system prompt.
          if (!answers) passages.add(part, split);
          await sink.add(part, source, split, answers && { record, key, answers, isShortened });
        }
      }
    }

    const starts = (['val', 'test'] as const)
      .flatMap((split) => sink.segmentsOf(split))
      .map(({ source, split, continues }) =>
        split === 'val' && howTextIsSplit && !continues
          ? howTextIsSplit
          : `The ${split} data starts ${continues ? 'inside' : 'with'} ${source}.`,
      );
    const widths = [...inferred].flatMap(([type, name]) =>
      type === 'uint16' ? [] : `${name} has no header, and is read as ${type} ids. --dtype says otherwise.`,
    );
    await sink.finish([...this.notes, ...overlapNotes(passages, sources), ...widths, ...new Set(starts)]);
  }

  protected override async *storedValues(shards: ShardSet, split: Split): AsyncGenerator<Values> {
    const learnt = this.context.tokenizer ? undefined : await tokenizerOfShards(shards);
    const points =
      learnt && new Uint32Array(learnt.size).map((_, id) => learnt.decode([id]).codePointAt(0) ?? 0);
    for (const group of shards.split(split).rowGroups) {
      const { buffer, byteOffset, length } = (await group.read())
        .getChild(TOKEN_COLUMN)
        ?.toArray() as Int32Array;
      const ids = new Uint32Array(buffer, byteOffset, length);
      yield points ? mapped(ids, points) : ids;
    }
  }

  private *rows(options?: { isPlacing: boolean }): Generator<Row> {
    const { sources, context } = this;
    let [at, last] = [-1, undefined as Facts | undefined];
    for (const block of this.blocks(options)) {
      for (const [index, facts] of block.rows.entries()) {
        const { name, split, length, opensDocument } = facts;
        const isBin = length === 0;
        if (
          name !== last?.name ||
          split !== last.split ||
          isBin !== (last.length === 0) ||
          (isBin && opensDocument)
        )
          at++;
        last = facts;
        sources[at] ??= {
          place: at,
          ...context.sources.get(name),
          name,
          split,
          format: isBin ? 'bin' : 'text',
        };
        yield { facts, source: sources[at], block, index };
      }
    }
  }

  private *pieces(): Generator<Facts> {
    for (const { rows } of this.blocks()) for (const facts of rows) if (facts.length > 0) yield facts;
  }

  /** Refuses conversations beside other rows, which are scored in another way. */
  private *holdsConversations(): Generator<void, boolean> {
    let [conversation, other]: (Facts | undefined)[] = [];
    for (const { rows } of this.blocks()) {
      conversation ??= rows.find(({ answers }) => answers);
      other ??= rows.find(({ answers }) => !answers);
      yield;
    }
    if (!conversation || !other) return conversation !== undefined;
    throw new UserError(
      `${conversation.name} holds conversations and ${other.name} does not. Convert them into two shard sets.`,
    );
  }

  /** Returns, for each type of id that had to be inferred, a file that has it. */
  private *surveyBins(): Generator<void, Map<IdType, string>> {
    const [{ bins }, inferred] = [this, new Map<IdType, string>()];
    for (const { facts, source, block, index } of this.rows()) {
      if (index === 0) yield;
      if (source.format === 'bin') bins.measure(source, Math.abs(block.lengths[index]));
      if (facts.inferred) inferred.set(facts.inferred, facts.name);
    }
    if (inferred.size > 1) {
      const seen = [...inferred].map(([type, name]) => `${name} seems to hold ${type} ids`);
      throw new UserError(`${seen.join(', but ')}. Say which they hold with --dtype.`);
    }
    const alike = bins.equallyLong();
    for (const { source, block, index } of alike.size > 0 ? this.rows() : []) {
      if (index === 0) yield;
      if (alike.has(source)) bins.hash(source, block.valuesOf(index) as Ids);
    }
    bins.decide(this.writer.plan.shares.val_share, this.givenShare !== undefined);
    return inferred;
  }

  /** The code points of the text that is written, in order. `undefined` if the rows hold ids already. */
  private *learnCharacters(): Generator<void, number[] | undefined> {
    if (this.context.tokenizer || this.sources.every(({ format }) => format === 'bin')) return undefined;
    if (this.bins.sizes.size > 0) throw new UserError('Ids cannot be mixed with text that has no tokenizer.');
    const [isUsed, placeText] = [new Uint8Array(CODE_POINTS), this.texts.placer()];
    for (const { facts, block, index } of this.rows()) {
      if (index === 0) yield;
      if ('heldOutAs' in placeText(facts)) continue;
      const points = block.valuesOf(index);
      for (let i = 0; i < points.length; i++) isUsed[points[i]] = 1;
    }
    const points: number[] = [];
    for (let at = isUsed.indexOf(1); at >= 0; at = isUsed.indexOf(1, at + 1)) points.push(at);
    return points;
  }
}
