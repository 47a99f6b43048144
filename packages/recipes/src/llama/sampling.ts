// How a prediction is sampled: as it was asked for, and otherwise as the model's generation_config.json says.
import { UserError } from '@millrace/core';
import { parseJson, type Tree } from '@millrace/core/internal';
import type { Tokenizer } from '@millrace/ingest';

const DEFAULT_MAX_TOKENS = 256;

type Sampling = Omit<Tokenizer['sampling'], 'doSample' | 'maxNewTokens'>;

/** The options of transformers' `generate` that change the text and that we lack, with the value that turns each off. */
const LACKING = {
  num_beams: 1,
  penalty_alpha: 0,
  typical_p: 1,
  epsilon_cutoff: 0,
  eta_cutoff: 0,
  guidance_scale: 1,
  no_repeat_ngram_size: 0,
  min_length: 0,
  min_new_tokens: 0,
  bad_words_ids: [],
  sequence_bias: [],
  suppress_tokens: [],
  begin_suppress_tokens: [],
  stop_strings: [],
};

function requireKnownOptions({ companions }: Tokenizer): void {
  const stated = parseJson(companions['generation_config.json']?.trim() ?? '{}') as Tree;
  const lacking = Object.entries(LACKING).flatMap(([key, off]) =>
    JSON.stringify(stated[key] ?? off) === JSON.stringify(off) ? [] : [key],
  );
  if (lacking.length > 0)
    throw new UserError(
      `The model's generation_config.json asks for ${lacking.join(' and ')}, which Millrace does not have. ` +
        'To generate without that, give --temperature.',
    );
}

export function samplingOf(
  request: Sampling & { readonly maxTokens?: number },
  tokenizer: Tokenizer,
): Sampling & { readonly maxTokens: number } {
  const own = tokenizer.sampling;
  if (request.temperature === undefined) requireKnownOptions(tokenizer);
  const isGreedy = own.doSample === false && (request.topP ?? request.topK ?? request.minP) === undefined;
  const {
    maxTokens = own.maxNewTokens ?? DEFAULT_MAX_TOKENS,
    temperature = isGreedy ? 0 : own.temperature,
    topP = own.topP,
    topK = own.topK,
    minP = own.minP,
    repetitionPenalty = own.repetitionPenalty,
  } = request;
  return { maxTokens, temperature, topP, topK, minP, repetitionPenalty };
}
