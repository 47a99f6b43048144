// A tokenizer as GGUF's keys. llama.cpp has code for each family and reads no tokenizer.json, so the file's structure is
// matched to a family that gives the same ids, and refused if there is none.
import { UserError } from '@millrace/core';
import type { Tokenizer } from '@millrace/ingest';
import type { AddedToken } from '@millrace/ingest/internal';
import type { GgufMetadata } from '@millrace/models/internal';
import type { Log } from '../log.js';

const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3, added: 4, unused: 5, byte: 6 };
const BYTE_NAME = /^<0x[\dA-F]{2}>$/;

/** A normalizer or a pre-tokenizer. */
interface Step {
  readonly type: string;
  readonly normalizers?: readonly Step[];
  readonly pretokenizers?: readonly Step[];
  readonly pattern?: { readonly Regex?: string; readonly String?: string };
  readonly [option: string]: unknown;
}

interface TokenizerJson {
  readonly model: {
    readonly type?: string;
    readonly merges?: readonly (string | readonly string[])[];
    readonly unk_token?: string | null;
    readonly byte_fallback?: boolean;
    readonly ignore_merges?: boolean;
    readonly end_of_word_suffix?: string | null;
  };
  readonly normalizer?: Step | null;
  readonly pre_tokenizer?: Step | null;
  readonly added_tokens?: readonly AddedToken[];
}

const refusal = (feature: string): Error =>
  new UserError(
    `llama.cpp would not give the ids of this tokenizer, which has ${feature}. Export it as huggingface.`,
  );

const stepsOf = (step?: Step | null): Step[] =>
  step ? ((step.normalizers ?? step.pretokenizers)?.flatMap(stepsOf) ?? [step]) : [];

const GPT2_WORDS = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;
const wordsWith = (digits: string): string =>
  String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;
const DIGIT = String.raw`\p{N}`;

/** llama.cpp's names for the patterns that cut text into words, one after another. */
const PRE_TOKENIZERS = [
  { name: 'gpt-2', patterns: [GPT2_WORDS], ignoresMerges: false },
  { name: 'smollm', patterns: [DIGIT, GPT2_WORDS], ignoresMerges: false },
  { name: 'qwen2', patterns: [wordsWith(DIGIT)], ignoresMerges: false },
  { name: 'llama-bpe', patterns: [wordsWith(`${DIGIT}{1,3}`)], ignoresMerges: true },
  { name: 'smaug-bpe', patterns: [wordsWith(`${DIGIT}{1,3}`)], ignoresMerges: false },
];

function patternsOf(step: Step): string[] {
  const { type, pattern, behavior, invert } = step;
  if (type === 'ByteLevel' && !step.add_prefix_space) return step.use_regex === false ? [] : [GPT2_WORDS];
  if (type === 'Digits' && step.individual_digits) return [DIGIT];
  if (type === 'Split' && pattern?.Regex && behavior === 'Isolated' && !invert) return [pattern.Regex];
  throw refusal(`the pre-tokenizer ${JSON.stringify(step)}`);
}

const mergesOf = ({ model }: TokenizerJson): string[] =>
  (model.merges ?? []).map((merge) => (typeof merge === 'string' ? merge : merge.join(' ')));

function byteLevelKeys(json: TokenizerJson, log: Log): GgufMetadata {
  const patterns = stepsOf(json.pre_tokenizer).flatMap(patternsOf);
  const ignoresMerges = json.model.ignore_merges ?? false;
  const known = PRE_TOKENIZERS.find(
    (pre) => pre.patterns.join('\n') === patterns.join('\n') && pre.ignoresMerges === ignoresMerges,
  );
  if (!known)
    throw refusal(
      `words cut by ${patterns.join(' and ') || 'no pattern'}${ignoresMerges ? ', with ignore_merges' : ''}`,
    );
  for (const { type } of stepsOf(json.normalizer)) {
    if (type !== 'NFC') throw refusal(`the normalizer ${type}`);
    log.info(
      'llama.cpp does not join a letter and a separate accent, as this tokenizer does: give it text in NFC.',
    );
  }
  return { model: 'gpt2', pre: known.name, merges: mergesOf(json) };
}

/** llama.cpp joins any two neighbours that make a token, the best-scored first. So the merges must list every such pair. */
function scoresOfMerges(json: TokenizerJson, tokens: readonly string[], types: Int32Array): Float32Array {
  const ranks = new Map(mergesOf(json).map((merge, rank) => [merge, rank]));
  const pieces = new Set(tokens.filter((_, id) => types[id] === TOKEN_TYPES.normal));
  return Float32Array.from(tokens, (token) => {
    let best = ranks.size;
    for (let cut = 1; pieces.has(token) && cut < token.length; cut++) {
      const halves = [token.slice(0, cut), token.slice(cut)];
      if (!halves.every((half) => pieces.has(half))) continue;
      const rank = ranks.get(halves.join(' '));
      if (rank === undefined)
        throw refusal(`merges that SentencePiece did not make: none joins ${JSON.stringify(halves)}`);
      best = Math.min(best, rank);
    }
    return -best;
  });
}

/** Whether a space goes before a text, in a tokenizer that writes spaces as ▁ and cuts no words. */
function addsSpace(json: TokenizerJson, log: Log): boolean {
  const steps = [json.normalizer, json.pre_tokenizer].flatMap(stepsOf);
  const isPrefix = ({ type, prepend }: Step): boolean => type === 'Prepend' && prepend === '▁';
  const marksSpaces = ({ type, pattern, content, replacement, split }: Step): boolean =>
    (type === 'Replace' && pattern?.String === ' ' && content === '▁') ||
    (type === 'Metaspace' && replacement === '▁' && split === false);
  const other = steps.find((step) => !isPrefix(step) && !marksSpaces(step));
  if (other) throw refusal(`the step ${JSON.stringify(other)}`);
  if (!steps.some(marksSpaces)) throw refusal('no ▁ for a space');
  const normalized =
    json.normalizer && json.added_tokens?.find((token) => token.normalized && !token.special);
  if (steps.some(isPrefix) && normalized) throw refusal(`the normalized added token ${normalized.content}`);
  if (steps.some(isPrefix)) return true;
  const scheme = steps.find(({ type }) => type === 'Metaspace')?.prepend_scheme ?? 'never';
  if (scheme === 'never') return false;
  const also = scheme === 'first' ? ', and after each special token' : '';
  log.warn(`Unlike this tokenizer, llama.cpp also adds a space before a text that starts with one${also}.`);
  return true;
}

function subwordKeys(tokenizer: Tokenizer, log: Log): GgufMetadata {
  const json = JSON.parse(tokenizer.toJson()) as TokenizerJson;
  const { model, added_tokens: added = [] } = json;
  if (!model.merges) throw refusal(`a ${model.type} model, and not BPE`);
  if (model.end_of_word_suffix) throw refusal('an end_of_word_suffix');
  const stripping = added.find(({ lstrip, rstrip }) => lstrip || rstrip);
  if (stripping) throw refusal(`lstrip or rstrip on ${stripping.content}`);
  // It would take a token of its own choice for the end.
  if (tokenizer.stops.length === 0) throw refusal('no token that ends a text');
  const isByteLevel = stepsOf(json.pre_tokenizer).at(-1)?.type === 'ByteLevel';
  const names = Array.from({ length: tokenizer.size }, (_, id) => tokenizer.tokenOf(id));
  const tokens = names.map((name, id) => name ?? `[PAD${id}]`);
  const types = Int32Array.from(names, (name) =>
    name === undefined
      ? TOKEN_TYPES.unused
      : !isByteLevel && BYTE_NAME.test(name)
        ? TOKEN_TYPES.byte
        : TOKEN_TYPES.normal,
  );
  for (const { id, special } of added) types[id] = special ? TOKEN_TYPES.control : TOKEN_TYPES.added;
  if (isByteLevel) return { ...byteLevelKeys(json, log), tokens, token_type: types };
  if (!model.byte_fallback || types.filter((type) => type === TOKEN_TYPES.byte).length < 256)
    throw refusal('neither a ByteLevel pre-tokenizer nor a byte_fallback for each byte');
  if (model.ignore_merges) throw refusal('ignore_merges');
  return {
    model: 'llama',
    add_space_prefix: addsSpace(json, log),
    scores: tokenizer.scores ?? scoresOfMerges(json, tokens, types),
    unknown_token_id: model.unk_token ? tokenizer.idOf(model.unk_token) : undefined,
    tokens,
    token_type: types,
  };
}

/** llama.cpp's `rwkv` takes the longest token that matches, and alone needs no special ones. Its tokens escape bytes. */
function plainKeys(tokenizer: Tokenizer): GgufMetadata {
  const tokens = Array.from({ length: tokenizer.size }, (_, id) =>
    Buffer.from(tokenizer.format === 'bytes' ? [id] : tokenizer.decode([id]))
      .toString('hex')
      .replace(/../g, '\\x$&'),
  );
  return { model: 'rwkv', tokens };
}

/** llama.cpp stops at three tokens. The first is also the template's `eos_token`. */
function endKeys({ eos, eosIds, stops, start }: Tokenizer, log: Log): GgufMetadata {
  const ends = [...new Set([eos ?? [], eosIds, stops.filter((id) => id !== start), stops].flat())];
  const beyond = ends.slice(3).filter((id) => id !== start);
  if (beyond.length > 0)
    log.warn(`GGUF names three end tokens, so llama.cpp may not stop at ${beyond.join(', ')}.`);
  return { eos_token_id: ends[0], eot_token_id: ends[1], eom_token_id: ends[2] };
}

function samplingKeys({ sampling }: Tokenizer): GgufMetadata {
  const float = (float32?: number): { float32: number } | undefined =>
    float32 === undefined ? undefined : { float32 };
  return {
    temp: float(sampling.doSample === false ? 0 : sampling.temperature),
    top_k: sampling.topK === undefined ? undefined : { int32: sampling.topK },
    top_p: float(sampling.topP),
    min_p: float(sampling.minP),
    penalty_repeat: float(sampling.repetitionPenalty),
  };
}

const prefixed = (prefix: string, keys: GgufMetadata): GgufMetadata =>
  Object.fromEntries(Object.entries(keys).map(([key, value]) => [`${prefix}.${key}`, value]));

export function ggufKeysOf(tokenizer: Tokenizer, log: Log): GgufMetadata {
  const { format, addsBos, start, bos, pad, chatTemplate } = tokenizer;
  return {
    ...prefixed('general.sampling', samplingKeys(tokenizer)),
    ...prefixed('tokenizer.ggml', {
      ...(format === 'characters' || format === 'bytes' ? plainKeys(tokenizer) : subwordKeys(tokenizer, log)),
      ...endKeys(tokenizer, log),
      bos_token_id: addsBos ? start : (bos ?? start),
      padding_token_id: pad,
      add_bos_token: addsBos,
      add_eos_token: false,
    }),
    'tokenizer.chat_template': chatTemplate,
  };
}
