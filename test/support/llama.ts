import { join } from 'node:path';
import { convertTokens, sampleStories } from '@millrace/ingest';
import { lastValueFrom } from 'rxjs';
import { ROOT, set } from './command.js';
import { scratch } from './scratch.js';

export const TOKENIZER_BIN = join(ROOT, 'packages', 'ingest', 'fixtures', 'tokenizer.bin');

/** What tokenizers differ on. */
export const HARD_TEXT =
  "The otter's café, naïve Zürich: I'LL pay $1234567.80!\n\n  水車と水 한국어 Привет 🙂👩‍👩‍👧 two  spaces\tand\r\nlines ... <0x41> end";

export const SMALL_LLAMA = set({
  'model.dim': 24,
  'model.n_layers': 2,
  'model.n_kv_heads': 2,
  'model.max_seq_len': 40,
  'optimizer.lr': 0.01,
});

/** A shard set of simulated stories. */
export async function storyShards(tokenizer) {
  const [raw, out] = [scratch(), scratch()];
  await lastValueFrom(sampleStories({ out: raw, count: 100 }));
  await lastValueFrom(convertTokens({ inputs: [raw], out, tokenizer, threads: 1 }));
  return out;
}
