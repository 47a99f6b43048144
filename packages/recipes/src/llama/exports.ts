import { join } from 'node:path';
import { type Tokenizer, tokenizerOfMetadata } from '@millrace/ingest';
import { type Llama, toCandle, toHuggingFace, toLlama2c } from '@millrace/models';
import type { ExportJob, Files } from '../recipe.js';
import { tokenizerPathFor } from './tokenizer.js';

type Writer = (job: ExportJob<Llama>, network: Llama, tokenizer?: Tokenizer) => Files;

const exporter =
  (write: Writer) =>
  (job: ExportJob<Llama>): Promise<Files> =>
    job.withNetwork(async (network) => write(job, network, await tokenizerOfMetadata(network.metadata)));

function tokenizerFiles(tokenizer: Tokenizer, context: number): Files {
  const json = tokenizer.toJson();
  const { added_tokens: added = [] } = JSON.parse(json) as {
    added_tokens?: { id: number; content: string }[];
  };
  const [bos_token, eos_token] = [tokenizer.start, tokenizer.stops.at(-1)].map(
    (wanted) => added.find(({ id }) => id === wanted)?.content,
  );
  const config = {
    tokenizer_class: 'PreTrainedTokenizerFast',
    bos_token,
    eos_token,
    model_max_length: context,
    clean_up_tokenization_spaces: false,
    model_input_names: ['input_ids', 'attention_mask'],
  };
  return { 'tokenizer.json': json, 'tokenizer_config.json': `${JSON.stringify(config, null, 2)}\n` };
}

export const LLAMA_EXPORTS = {
  llama2c: exporter(({ out, state: { weights }, log }, { config }, tokenizer) => {
    const model = { [out]: toLlama2c(weights, config) };
    if (tokenizer?.format === 'llama2.c') return { ...model, [tokenizerPathFor(out)]: tokenizer.bytes };
    if (tokenizer)
      log.warn(`model.bin holds no tokenizer, and llama2.c cannot read this one (${tokenizer.format}).`);
    return model;
  }),
  candle: exporter(({ out, state: { weights } }, { config }) => ({ [out]: toCandle(weights, config) })),
  huggingface: exporter(({ out, state: { weights } }, { config }, tokenizer) => {
    const stops = [...new Set(tokenizer?.stops)];
    const special = { bos_token_id: tokenizer?.start ?? null, eos_token_id: stops.length > 0 ? stops : null };
    const files = {
      ...toHuggingFace(weights, config, special),
      ...(tokenizer && tokenizerFiles(tokenizer, config.max_seq_len)),
    };
    return Object.fromEntries(Object.entries(files).map(([name, content]) => [join(out, name), content]));
  }),
};
