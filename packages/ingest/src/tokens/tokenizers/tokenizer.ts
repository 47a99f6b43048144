export type TokenizerFormat = 'characters' | 'bytes' | 'llama2.c' | 'huggingface';

/** The files that lie beside a tokenizer.json, and say how a model uses it. */
export const COMPANION_FILES = [
  'tokenizer_config.json',
  'special_tokens_map.json',
  'chat_template.jinja',
  'generation_config.json',
] as const;

/** The text of each, unchanged. */
export type Companions = { readonly [Name in (typeof COMPANION_FILES)[number]]?: string };

/** A tokenizer as it travels with shards and weights. */
export interface StoredTokenizer {
  readonly format: TokenizerFormat;
  /** A JSON list of characters, nothing, tokenizer.bin or tokenizer.json. */
  readonly bytes: Uint8Array;
  readonly companions?: Companions;
}

/** Offsets in a string. */
export type TextRange = readonly [start: number, end: number];

/** What a tokenizer's own file decides. */
export interface Vocabulary {
  readonly size: number;
  /** The token that opens a document in a shard set, if there is one. */
  readonly start?: number;
  /** Whether the tokenizer's own library puts `start` before a text. Qwen's and GPT-2's put nothing. */
  readonly addsBos: boolean;
  /** Tokens that end generated text. */
  readonly stops: readonly number[];
  /** Adds no special token. The name of one in `text` gives its id, except within the ranges `plain`. */
  encode(text: string, plain?: readonly TextRange[]): number[];
  /** Leaves special tokens out. */
  decode(ids: readonly number[]): string;
  /** A token's name in tokenizer.json, such as `<|im_end|>`. */
  tokenOf(id: number): string | undefined;
  idOf(token: string): number | undefined;
  /** How many bytes of UTF-8 text a token stands for: none for a special one. */
  byteLengthOf(id: number): number;
  /** SentencePiece's score of each token, where the file has them. Of two joins, the one that scores higher is first. */
  readonly scores?: Float32Array;
  /** The same tokenizer as Hugging Face's tokenizer.json. */
  toJson(): string;
}

/** What generation_config.json sets. */
export interface SamplingDefaults {
  readonly doSample?: boolean;
  readonly temperature?: number;
  readonly topP?: number;
  readonly topK?: number;
  readonly minP?: number;
  readonly repetitionPenalty?: number;
  readonly maxNewTokens?: number;
}

export interface Tokenizer extends StoredTokenizer, Vocabulary {
  readonly companions: Companions;
  /** The tokens that the companion files name, which a chat template knows as `bos_token` and so on. */
  readonly bos?: number;
  readonly eos?: number;
  readonly pad?: number;
  /** The tokens at which the companion files end generation. `stops` has these and `start`. */
  readonly eosIds: readonly number[];
  readonly chatTemplate?: string;
  readonly sampling: SamplingDefaults;
}

/** For bytes that a model made, which need not be whole characters. */
export const textOf = (bytes: Uint8Array): string => Buffer.from(bytes).toString();

export const byteName = (byte: number): string => `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`;

/** The parts of a tokenizer.json whose first ids are these special tokens, and which puts `bos` before a text. */
export function specialTokensJson(tokens: readonly string[], bos: number): object {
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false, special: true };
  const name = tokens[bos];
  const single = [{ SpecialToken: { id: name, type_id: 0 } }, { Sequence: { id: 'A', type_id: 0 } }];
  return {
    added_tokens: tokens.map((content, id) => ({ id, content, ...flags })),
    post_processor: {
      type: 'TemplateProcessing',
      single,
      pair: [...single, single[0], { Sequence: { id: 'B', type_id: 0 } }],
      special_tokens: { [name]: { id: name, ids: [bos], tokens: [name] } },
    },
  };
}

/** A tokenizer.json whose model joins pieces by `merges`. Unless it is byte-level, it spells what it lacks in bytes. */
export function bpeJson(
  pieces: readonly string[],
  merges: readonly string[][] = [],
  more: object = {},
): string {
  const vocab = Object.fromEntries(pieces.map((piece, id) => [piece, id]));
  return JSON.stringify({
    version: '1.0',
    added_tokens: [],
    normalizer: null,
    pre_tokenizer: null,
    post_processor: null,
    decoder: { type: 'Sequence', decoders: [{ type: 'ByteFallback' }, { type: 'Fuse' }] },
    model: { type: 'BPE', byte_fallback: !('pre_tokenizer' in more), vocab, merges },
    ...more,
  });
}
