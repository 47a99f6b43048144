// tokenizer.json, run by Hugging Face's JavaScript library and held to the ids of its Rust library.
// The Rust library's own binding for Node is no way out: a damaged tokenizer.json makes it abort the process.
import { parseJson } from '@millrace/core/lean';
import { type AddedToken, AddedTokens } from './added-tokens.js';
import { mergerOf } from './joins.js';
import { exactNormalizer, type Normalizer, stepsOf } from './normalizer.js';
import { type PreTokenizerConfig, wordsOf } from './pre-tokenizer.js';
import { stretchesBy } from './stretches.js';
import { byteName, textOf, type TextRange, type Vocabulary } from './tokenizer.js';
import { WordCache } from './word-cache.js';

const END_OF_TEXT = ['<|endoftext|>', '<|end_of_text|>', '</s>'];

/** What we use of the library, whose own declarations do not resolve under Node's module rules. */
interface Library {
  Tokenizer: new (json: object, config: object) => LibraryTokenizer;
  SplitPreTokenizer: new (config: object) => { pattern: RegExp };
}

interface LibraryTokenizer {
  /** Gives the tokens of words. */
  readonly model: ((words: string[]) => string[]) & {
    readonly vocab: readonly (string | undefined)[];
    readonly tokens_to_ids: Map<string, number>;
    readonly unk_token_id?: number;
    bpe?: (word: string) => string[];
  };
  readonly normalizer: ((text: string) => string) | null;
  encode(text: string): { ids: (number | undefined)[] };
  decode(
    ids: number[],
    options: { skip_special_tokens: boolean; clean_up_tokenization_spaces: boolean },
  ): string;
}

interface TokenizerJson {
  readonly model?: {
    readonly type?: string;
    readonly vocab?: object;
    readonly unk_token?: string | null;
    readonly continuing_subword_prefix?: string | null;
    readonly end_of_word_suffix?: string | null;
    readonly byte_fallback?: boolean;
    readonly ignore_merges?: boolean;
    readonly merges?: readonly (string | readonly string[])[];
    readonly dropout?: number | null;
  };
  readonly normalizer?: Normalizer | null;
  readonly pre_tokenizer?: PreTokenizerConfig | null;
  readonly added_tokens?: readonly AddedToken[];
  readonly decoder?: {
    readonly type: string;
    readonly decoders?: readonly { readonly type: string }[];
  } | null;
}

/** Throws if the file has a part for which the library would give other ids than its maker's. */
export function requireExactIds(json: string): void {
  const { model = {}, normalizer, added_tokens: added = [] } = parseJson(json) as TokenizerJson;
  const inexact = [
    stepsOf(normalizer).some(({ type }) => type === 'Precompiled') &&
      "SentencePiece's precompiled normalizer",
    model.type === 'BPE' && model.continuing_subword_prefix && 'BPE with a continuing_subword_prefix',
    model.type === 'Unigram' && model.byte_fallback && 'Unigram with byte_fallback',
    model.dropout && 'BPE dropout',
    added.some(({ single_word }) => single_word) && 'added tokens with single_word',
  ].find(Boolean);
  if (inexact)
    throw new Error(
      `it has ${inexact}, which Millrace cannot encode exactly. Convert ids that its own library made`,
    );
}

type Model = NonNullable<TokenizerJson['model']>;

/** Those of a usual BPE, which we apply ourselves: the library takes several times as long. */
const ownMergesOf = (model: Model): Model['merges'] =>
  model.end_of_word_suffix || model.continuing_subword_prefix ? undefined : model.merges;

/** Words go to the model one by one, since unknown characters are fused only within a word. */
function wordEncoder({ model }: LibraryTokenizer, config: Model): (word: string) => number[] {
  const known = model.tokens_to_ids;
  // A BPE with no token for unknown characters drops them before it merges.
  const drops =
    config.type === 'BPE' && !config.unk_token && !config.byte_fallback && !config.end_of_word_suffix;
  function idOf(token: string): number {
    const id = known.get(token) ?? model.unk_token_id;
    if (id !== undefined) return id;
    throw new Error('it has a word that the tokenizer lacks, and no token stands for unknown ones');
  }
  const byLibrary = (word: string): number[] =>
    model([drops && !known.has(word) ? [...word].filter((part) => known.has(part)).join('') : word]).map(
      idOf,
    );
  const merges = ownMergesOf(config);
  if (!merges) return byLibrary;
  const { merge, nameOf } = mergerOf(merges, known, model.vocab);
  model.bpe = (word) => merge(word).map(nameOf);
  return (word) => {
    const whole = config.ignore_merges ? known.get(word) : undefined;
    const ids = whole === undefined ? merge(word) : [whole];
    return ids.some((id) => id < 0) ? byLibrary(word) : ids;
  };
}

/** A BPE that only merges characters, and has bytes for those that it lacks. */
function isSentencePiece(
  { model = {}, pre_tokenizer }: TokenizerJson,
  known: ReadonlyMap<string, number>,
): boolean {
  const isPlainBpe = model.type === 'BPE' && !model.ignore_merges && !model.end_of_word_suffix;
  const hasBytes = model.byte_fallback && [...Array(256).keys()].every((byte) => known.has(byteName(byte)));
  return Boolean(isPlainBpe && hasBytes && (!pre_tokenizer || pre_tokenizer.type === 'Metaspace'));
}

/** As transformers adds the tokens that the file lacks: each takes the next id, unless the model has it. */
function withAdded<Json extends TokenizerJson>(json: Json, listed: readonly AddedToken[]): Json {
  const { model: { vocab = {} } = {}, added_tokens: own = [] } = json;
  const names = new Set(own.map(({ content }) => content));
  const lacking = listed.filter(({ content }) => !names.has(content));
  if (lacking.length === 0) return json;
  const ids = new Map<string, number>(
    Array.isArray(vocab) ? (vocab as [string][]).map(([name], id) => [name, id]) : Object.entries(vocab),
  );
  let next = own.reduce((size, { id }) => Math.max(size, id + 1), ids.size);
  const added = lacking.map((token) => ({ ...token, id: ids.get(token.content) ?? next++ }));
  return { ...json, added_tokens: [...own, ...added] };
}

/** `listed` are the added tokens of its tokenizer_config.json. */
export async function huggingFaceTokenizer(
  bytes: Uint8Array,
  listed: readonly AddedToken[],
): Promise<Vocabulary> {
  const stored = parseJson(textOf(bytes)) as TokenizerJson | undefined;
  if (!stored?.model)
    throw new Error(stored ? 'it is JSON, but not a tokenizer.json' : 'it is not valid JSON');
  const json = withAdded({ ...stored, model: stored.model }, listed);
  const library = (await import('@huggingface/tokenizers')) as unknown as Library;
  const model = { ...json.model, ...(ownMergesOf(json.model) && { merges: [] }) };
  const tokenizer = new library.Tokenizer(
    { ...json, model, normalizer: exactNormalizer(json.normalizer), pre_tokenizer: null },
    { unk_token: json.model.unk_token },
  );
  const { vocab, tokens_to_ids: known } = tokenizer.model;
  const added = new AddedTokens(json.added_tokens ?? [], tokenizer.normalizer ?? undefined);
  const { split, spell } = wordsOf(
    json.pre_tokenizer,
    (config) => new library.SplitPreTokenizer({ ...config, invert: true }).pattern,
  );
  const encodeWord = wordEncoder(tokenizer, json.model);
  const words = new WordCache((word) => encodeWord(spell(word)));
  const stretchesOf = isSentencePiece(json, known) ? stretchesBy(known.keys()) : undefined;

  function encode(text: string, plain: readonly TextRange[] = []): number[] {
    const ids: number[] = [];
    added.split(text, plain, (part, isFirst) => {
      if (typeof part === 'number') ids.push(part);
      else
        for (const word of split(part, isFirst)) {
          if (stretchesOf) for (const stretch of stretchesOf(word)) words.append(stretch, ids);
          else words.append(word, ids);
        }
    });
    return ids;
  }

  const decode = (ids: readonly number[]): string =>
    ids.length === 0
      ? ''
      : tokenizer.decode([...ids], { skip_special_tokens: true, clean_up_tokenization_spaces: false });

  const decoders = (json.decoder?.decoders ?? [json.decoder]).map((step) => step?.type);
  function byteLengthOf(id: number): number {
    const token = vocab[id];
    if (token === undefined) return 0;
    if (decoders.includes('ByteLevel') && !added.has(id)) return token.length;
    if (decoders.includes('ByteFallback') && /^<0x[\dA-F]{2}>$/.test(token)) return 1;
    // A decoder may drop the space before the first token.
    return Buffer.byteLength(decode([id, id])) - Buffer.byteLength(decode([id]));
  }

  const isAsStored = json.added_tokens === stored.added_tokens;
  const ends = END_OF_TEXT.flatMap((name) => known.get(name) ?? []);
  const [around, aroundText] = ['', 'a'].map((text) => tokenizer.encode(text).ids);
  // One that adds no token of its own, such as GPT-2's, has its end of text between documents.
  const start = around.at(0) ?? ends.at(0);
  return {
    size: vocab.length,
    start,
    addsBos: around.length > 0 && around[0] === aroundText[0],
    stops: start === undefined ? ends : [start, ...ends],
    encode,
    decode,
    tokenOf: (id) => vocab[id],
    idOf: (token) => known.get(token),
    byteLengthOf,
    toJson: () =>
      isAsStored
        ? textOf(bytes)
        : JSON.stringify(withAdded(JSON.parse(textOf(bytes)) as TokenizerJson, listed)),
  };
}
