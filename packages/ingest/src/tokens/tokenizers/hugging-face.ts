// tokenizer.json, run by Hugging Face's JavaScript library and held to the ids of its Rust library.
import { parseJson } from '@millrace/core/lean';
import { exactNormalizer, type Normalizer, stepsOf } from './normalizer.js';
import { type PreTokenizerConfig, preTokenizerOf } from './pre-tokenizer.js';
import { textOf, type Tokenizer } from './tokenizer.js';

const END_OF_TEXT = ['<|endoftext|>', '<|end_of_text|>', '</s>'];

/** What we use of the library, whose own declarations do not resolve under Node's module rules. */
interface Library {
  Tokenizer: new (json: object, config: object) => LibraryTokenizer;
  SplitPreTokenizer: new (config: object) => { pattern: RegExp };
  ByteLevelPreTokenizer: new (config: object) => { byte_encoder: Record<number, string> };
}

interface LibraryTokenizer {
  readonly model: { readonly tokens_to_ids: Map<string, number>; _call: (words: string[]) => string[] };
  pre_tokenizer: ((text: string, options: { section_index: number }) => string[]) | null;
  encode(text: string, options?: { add_special_tokens: boolean }): { ids: (number | undefined)[] };
  decode(
    ids: number[],
    options: { skip_special_tokens: boolean; clean_up_tokenization_spaces: boolean },
  ): string;
  get_vocab(withAddedTokens: boolean): Map<string, number>;
}

interface TokenizerJson {
  readonly model?: {
    readonly type?: string;
    readonly unk_token?: string | null;
    readonly continuing_subword_prefix?: string | null;
    readonly end_of_word_suffix?: string | null;
    readonly byte_fallback?: boolean;
    readonly dropout?: number | null;
  };
  readonly normalizer?: Normalizer | null;
  readonly pre_tokenizer?: PreTokenizerConfig | null;
  readonly added_tokens?: readonly { readonly single_word?: boolean }[];
}

/** Throws if the file has a part for which the library would give other ids than its maker's. */
export function requireExactIds(bytes: Uint8Array): void {
  const { model = {}, normalizer, added_tokens: added = [] } = parseJson(textOf(bytes)) as TokenizerJson;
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

/** Unknown characters are fused only within a word. A BPE with no token for them drops them before it merges. */
function correctUnknowns({ model }: LibraryTokenizer, config: NonNullable<TokenizerJson['model']>): void {
  const drops =
    config.type === 'BPE' && !config.unk_token && !config.byte_fallback && !config.end_of_word_suffix;
  const tokensOf = model._call.bind(model);
  const isKnown = (text: string): boolean => model.tokens_to_ids.has(text);
  model._call = drops
    ? (words) => tokensOf(words.map((word) => (isKnown(word) ? word : [...word].filter(isKnown).join(''))))
    : (words) => words.flatMap((word) => tokensOf([word]));
}

export async function huggingFaceTokenizer(bytes: Uint8Array): Promise<Tokenizer> {
  const text = textOf(bytes);
  const json = parseJson(text) as TokenizerJson | undefined;
  if (!json?.model) throw new Error(json ? 'it is JSON, but not a tokenizer.json' : 'it is not valid JSON');
  const library = (await import('@huggingface/tokenizers')) as unknown as Library;
  const tokenizer = new library.Tokenizer(
    { ...json, normalizer: exactNormalizer(json.normalizer), pre_tokenizer: null },
    { unk_token: json.model.unk_token },
  );
  if (json.pre_tokenizer) {
    const { byte_encoder: spellings } = new library.ByteLevelPreTokenizer({});
    const intoWords = preTokenizerOf(json.pre_tokenizer, {
      patternOf: (config) => new library.SplitPreTokenizer({ ...config, invert: true }).pattern,
      spellBytes: (word) => Buffer.from(word).reduce((spelt, byte) => spelt + spellings[byte], ''),
    });
    tokenizer.pre_tokenizer = (section, { section_index }) => intoWords(section, section_index === 0);
  }
  correctUnknowns(tokenizer, json.model);
  const vocabulary = tokenizer.get_vocab(true);
  const ends = END_OF_TEXT.flatMap((name) => vocabulary.get(name) ?? []);
  // One that adds no token of its own, such as GPT-2's, has its end of text between documents.
  const start = tokenizer.encode('').ids.at(0) ?? ends.at(0);
  return {
    format: 'huggingface',
    bytes,
    size: [...vocabulary.values()].reduce((largest, id) => Math.max(largest, id), 0) + 1,
    start,
    stops: start === undefined ? ends : [start, ...ends],
    encode(given) {
      const { ids } = tokenizer.encode(given, { add_special_tokens: false });
      if (ids.includes(undefined))
        throw new Error('it has a word that the tokenizer lacks, and no token stands for unknown ones');
      return ids as number[];
    },
    decode: (ids) =>
      ids.length === 0
        ? ''
        : tokenizer.decode([...ids], { skip_special_tokens: true, clean_up_tokenization_spaces: false }),
    toJson: () => text,
  };
}
