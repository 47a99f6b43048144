// A Llama for other tools. No network is built: the weights pass through one tensor at a time.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '@millrace/core';
import type { Tokenizer } from '@millrace/ingest';
import { COMPANION_FILES } from '@millrace/ingest/internal';
import { type Llama, toCandle, toHuggingFace, toLlama2c } from '@millrace/models';
import {
  type Dtype,
  isExactInBf16,
  llamaMetadataOf,
  llamaMisfit,
  type SafetensorsDtype,
  safetensorsPieces,
  storedTokenIds,
  toGguf,
} from '@millrace/models/internal';
import type { ExportJob, Files } from '../recipe.js';
import { ggufKeysOf } from './gguf-tokenizer.js';
import { type Described, describeLlama } from './network.js';
import type { LlamaSettings } from './settings.js';
import { tokenizerPathFor } from './tokenizer.js';

type Job = ExportJob<Llama, LlamaSettings>;

const exporter =
  (write: (job: Job, model: Described) => Files) =>
  async (job: Job): Promise<Files> => {
    const { settings, sources } = await job.plan();
    const described = await describeLlama(settings, sources);
    const problem = llamaMisfit(described.config, job.state.weights);
    if (problem) throw new UserError(`${sources.weights.path} does not fit this network: ${problem}.`);
    return write(job, described);
  };

/** Its companion files are as they came. transformers needs a tokenizer_config.json, so one is made if none did. */
function tokenizerFiles(tokenizer: Tokenizer, context: number): Files {
  const { start, bos = start, eos = tokenizer.eosIds.at(0) ?? tokenizer.stops.at(-1) } = tokenizer;
  const [bos_token, eos_token] = [bos, eos].map((id) => (id === undefined ? id : tokenizer.tokenOf(id)));
  const config = {
    tokenizer_class: 'PreTrainedTokenizerFast',
    bos_token,
    eos_token,
    model_max_length: context,
    clean_up_tokenization_spaces: false,
    model_input_names: ['input_ids', 'attention_mask'],
  };
  return {
    'tokenizer.json': tokenizer.format === 'huggingface' ? tokenizer.bytes : tokenizer.toJson(),
    'tokenizer_config.json': `${JSON.stringify(config, null, 2)}\n`,
    ...tokenizer.companions,
  };
}

function tokenIdsOf(tokenizer?: Tokenizer): object {
  const stops = [...new Set(tokenizer?.stops)];
  return { bos_token_id: tokenizer?.start ?? null, eos_token_id: stops.length > 0 ? stops : null };
}

export const LLAMA_DTYPES: { readonly huggingface: SafetensorsDtype[]; readonly gguf: Dtype[] } = {
  huggingface: ['f32', 'bf16'],
  gguf: ['f16', 'q8_0', 'bf16', 'f32'],
};

export const LLAMA_EXPORTS = {
  llama2c: exporter(({ out, state: { weights }, log }, { config, tokenizer }) => {
    const model = { [out]: toLlama2c(weights, config) };
    if (tokenizer?.format === 'llama2.c') return { ...model, [tokenizerPathFor(out)]: tokenizer.bytes };
    if (tokenizer)
      log.warn(`model.bin holds no tokenizer, and llama2.c cannot read this one (${tokenizer.format}).`);
    return model;
  }),
  candle: exporter(({ out, state: { weights } }, { config }) => ({ [out]: toCandle(weights, config) })),
  huggingface: exporter(({ out, dtype: given, state: { weights, metadata } }, { config, tokenizer }) => {
    const dtype =
      (given as SafetensorsDtype | undefined) ??
      ([...weights.values()].every(isExactInBf16) ? 'bf16' : 'f32');
    const files: Files = {
      ...toHuggingFace(weights, config, storedTokenIds(metadata) ?? tokenIdsOf(tokenizer), dtype),
      ...(tokenizer && tokenizerFiles(tokenizer, config.max_seq_len)),
    };
    const stray =
      tokenizer && COMPANION_FILES.find((name) => !(name in files) && existsSync(join(out, name)));
    if (stray)
      throw new UserError(
        `${out} has another model's ${stray}, which would apply to this one. Remove it, or give another --out.`,
      );
    return Object.fromEntries(Object.entries(files).map(([name, content]) => [join(out, name), content]));
  }),
  gguf: exporter(({ out, dtype = 'f16', state: { weights }, log }, { config, tokenizer }) => {
    if (!tokenizer)
      throw new UserError(
        'A GGUF file holds its tokenizer, and these weights have none. Convert their data with --tokenizer.',
      );
    if (tokenizer.size > config.vocab_size)
      throw new UserError(
        `The tokenizer has ${tokenizer.size} ids and the model ${config.vocab_size}, which llama.cpp refuses.`,
      );
    const metadata = ggufKeysOf(tokenizer, log);
    return { [out]: toGguf(weights, config, { dtype: dtype as Dtype, tokens: tokenizer.size, metadata }) };
  }),
  // An import's tokenizer lies beside it, and goes into the file.
  safetensors: exporter(({ out, state }, { config, metadata }) => ({
    [out]: safetensorsPieces(state.weights, {
      ...state.metadata,
      ...metadata,
      ...llamaMetadataOf(config),
      model: 'llama',
    }),
  })),
};
