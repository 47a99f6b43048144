// What the files beside a tokenizer.json say, read in the order of precedence that transformers gives them.
import { parseJson } from '@millrace/core/lean';
import type { AddedToken } from './added-tokens.js';
import type { Companions, StoredTokenizer, Tokenizer, Vocabulary } from './tokenizer.js';

type Settings = Readonly<Record<string, unknown>>;
type JsonFile = Exclude<keyof Companions, 'chat_template.jinja'>;

/** The fault is not the tokenizer's own. */
export class DamagedCompanion extends Error {}

function settingsIn(companions: Companions, file: JsonFile): Settings {
  const settings = parseJson((companions[file] ?? '{}').trim());
  if (typeof settings === 'object' && settings && !Array.isArray(settings)) return settings as Settings;
  throw new DamagedCompanion(`its ${file} is not a JSON object`);
}

/** A tokenizer with several templates names them. */
function templateIn({ chat_template: given }: Settings): string | undefined {
  const template: unknown = Array.isArray(given)
    ? (given as (Settings | null)[]).find((entry) => entry?.name === 'default')?.template
    : given;
  return typeof template === 'string' ? template : undefined;
}

/** The added tokens of tokenizer_config.json, which may have some that tokenizer.json lacks. */
export function addedTokensIn(companions: Companions): AddedToken[] {
  const listed = settingsIn(companions, 'tokenizer_config.json').added_tokens_decoder ?? {};
  return Object.entries(listed as Record<string, Partial<AddedToken> | null>).map(([id, token]) => {
    if (/^\d+$/.test(id) && typeof token?.content === 'string')
      return { ...token, content: token.content, id: Number(id) };
    throw new DamagedCompanion(
      `the added token ${JSON.stringify(id)} in its tokenizer_config.json is damaged`,
    );
  });
}

const isId = (value: unknown): value is number => Number.isInteger(value) && (value as number) >= 0;

/** The same vocabulary with these companion files, in place of those that it has. */
export function withCompanions(tokenizer: StoredTokenizer & Vocabulary, companions: Companions): Tokenizer {
  const config = settingsIn(companions, 'tokenizer_config.json');
  const specials = settingsIn(companions, 'special_tokens_map.json');
  const generation = settingsIn(companions, 'generation_config.json');
  const names = 'added_tokens_decoder' in config ? [config, specials] : [specials, config];
  const [bos, eos, pad] = ['bos', 'eos', 'pad'].map((role) => {
    const token = names[0][`${role}_token`] ?? names[1][`${role}_token`];
    const name = typeof token === 'object' ? (token as Settings | null)?.content : token;
    return typeof name === 'string' ? tokenizer.idOf(name) : undefined;
  });
  const eosIds = [...new Set([generation.eos_token_id ?? eos].flat().filter(isId))];
  function numberIn(key: string, isInRange: (value: number) => boolean): number | undefined {
    const value = generation[key] ?? undefined;
    if (value === undefined || (typeof value === 'number' && isInRange(value))) return value;
    throw new DamagedCompanion(`${key} in its generation_config.json cannot be ${JSON.stringify(value)}`);
  }
  const isShare = (value: number): boolean => value >= 0 && value <= 1;
  return {
    ...tokenizer,
    companions,
    bos,
    eos,
    pad,
    eosIds,
    stops: eosIds.length > 0 ? [...new Set([tokenizer.start, ...eosIds].filter(isId))] : tokenizer.stops,
    chatTemplate: companions['chat_template.jinja'] ?? templateIn(config),
    sampling: {
      doSample: typeof generation.do_sample === 'boolean' ? generation.do_sample : undefined,
      temperature: numberIn('temperature', (value) => value >= 0),
      topP: numberIn('top_p', isShare),
      // vLLM's way to say all tokens.
      topK: generation.top_k === -1 ? 0 : numberIn('top_k', isId),
      minP: numberIn('min_p', isShare),
      repetitionPenalty: numberIn('repetition_penalty', (value) => value > 0),
      maxNewTokens: numberIn('max_new_tokens', isId),
    },
  };
}

export const withChatTemplate = (tokenizer: Tokenizer, template: string): Tokenizer =>
  withCompanions(tokenizer, { ...tokenizer.companions, 'chat_template.jinja': template });

/** Generation also ends at `ids`. Only generation_config.json changes, and only if it lacks one of them. */
export function withStops(tokenizer: Tokenizer, ids: readonly number[]): Tokenizer {
  const { companions, eosIds, stops } = tokenizer;
  if (ids.every((id) => eosIds.includes(id))) return tokenizer;
  const eos_token_id = [...new Set([...ids, ...(eosIds.length > 0 ? eosIds : stops)])];
  const generation = { ...settingsIn(companions, 'generation_config.json'), eos_token_id };
  return withCompanions(tokenizer, {
    ...companions,
    'generation_config.json': `${JSON.stringify(generation, null, 2)}\n`,
  });
}
