// llama2.c's model.bin: seven int32 sizes, then float32 weights, with two rotary tables before a separate head.
import { UserError } from '@millrace/core';
import { asBuffer, LLAMA2C_HEADER_BYTES, LLAMA2C_LATER_MAGIC, llama2cHeader } from '@millrace/core/internal';
import { rotaryTurns } from '@millrace/tensor';
import { ELEMENT_TYPES } from '../formats/element-types.js';
import { encodedPieces } from '../formats/encodings.js';
import type { StoredFile } from '../formats/stored-file.js';
import { type NamedArray, sizeOf, type TrainingState, untrained, type Weights } from '../weights.js';
import {
  completeConfig,
  FIXED_BY_FORMATS,
  HEAD,
  headWidthOf,
  type LlamaConfig,
  llamaLayout,
  metadataOf,
  parameterCount,
} from './config.js';

const tablesLength = ({ max_seq_len, dim, n_heads }: LlamaConfig): number => (max_seq_len * dim) / n_heads;

/** `undefined` for some other file. Throws an error whose message completes "The file cannot be read: ". */
export function fromLlama2c(file: StoredFile): TrainingState | undefined {
  const bytes = file.bytes(0, LLAMA2C_HEADER_BYTES);
  if (bytes.toString('latin1', 0, 4) === LLAMA2C_LATER_MAGIC)
    throw new Error("it has a later version of llama2.c's format; export it with --version 0");
  const header = llama2cHeader(bytes);
  if (!header) return undefined;
  const config = completeConfig(header);
  const expected = LLAMA2C_HEADER_BYTES + 4 * (parameterCount(config) + tablesLength(config));
  if (file.size !== expected)
    throw new Error(`its header is that of a llama2.c model of ${expected} bytes, but it has ${file.size}`);
  const weights = new Map<string, NamedArray>();
  let at = LLAMA2C_HEADER_BYTES;
  for (const [name, shape] of llamaLayout(config)) {
    if (name === HEAD) at += 4 * tablesLength(config);
    weights.set(name, file.array(name, at, shape, ELEMENT_TYPES[0]));
    at += 4 * sizeOf(shape);
  }
  return untrained(weights, metadataOf(config));
}

/** The first thing in a network that Llama 2 lacks. Mistral is a Llama until its window binds. */
function beyondLlama2(config: LlamaConfig): string | undefined {
  const { architecture, rope_scaling, sliding_window = Infinity, max_seq_len, dim, n_heads } = config;
  if (architecture === 'qwen2') return "Qwen2's biases";
  if (architecture === 'qwen3') return "Qwen3's norms of queries and keys";
  if (rope_scaling) return "Llama 3's rotary scaling";
  if (sliding_window < max_seq_len) return `a sliding_window of ${sliding_window}`;
  return headWidthOf(config) * n_heads === dim ? undefined : `a head_dim of ${config.head_dim}`;
}

export function requireLlama2(config: LlamaConfig, reader: string): void {
  const feature = beyondLlama2(config);
  if (feature)
    throw new UserError(`This model has ${feature}, which ${reader} cannot hold. Export it as huggingface.`);
  for (const key of ['rope_theta', 'norm_eps'] as const) {
    if (Math.fround(config[key]) !== Math.fround(FIXED_BY_FORMATS[key]))
      throw new UserError(
        `${reader} always uses a ${key} of ${FIXED_BY_FORMATS[key]}, and this model has ${config[key]}. Export it as huggingface.`,
      );
  }
}

export function toLlama2c(weights: Weights, config: LlamaConfig): Iterable<Buffer> {
  requireLlama2(config, 'llama2.c');
  const { dim, hidden_dim, n_layers, n_heads, n_kv_heads, vocab_size, max_seq_len, tied } = config;
  const header = Int32Array.of(
    dim,
    hidden_dim,
    n_layers,
    n_heads,
    n_kv_heads,
    tied ? vocab_size : -vocab_size,
    max_seq_len,
  );
  const arrays = [...llamaLayout(config).keys()].map((name) => weights.get(name) as NamedArray);
  // run.c passes over the tables, but candle uses them.
  const turns = rotaryTurns(max_seq_len, dim / n_heads);
  const tables = [0, 1].map((which) => ({
    shape: [turns.length / 2],
    values: turns.filter((_, i) => i % 2 === which),
  }));
  arrays.splice(tied ? arrays.length : -1, 0, ...tables);
  function* pieces(): Generator<Buffer> {
    yield asBuffer(header);
    for (const array of arrays) yield* encodedPieces('model.bin', array, 'f32');
  }
  return pieces();
}
