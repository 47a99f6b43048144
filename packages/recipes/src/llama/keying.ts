// How text that a Llama has trained on is recognised. Shorter matches than these are common in text that is no copy.
import type { Keying } from '@millrace/features/internal';
import { tokenizerOfMetadata } from '@millrace/ingest';
import type { Metadata } from '@millrace/models';
import { storedLlamaConfig } from '@millrace/models/internal';

/** A token of a smaller vocabulary is a letter or two, and so says less. */
const SMALL_VOCABULARY = 1024;
const BLOCK = { small: 128, large: 64 };
/** An empty line also ends a paragraph or a speech, which may recur by chance. */
const SHORTEST_DOCUMENT = { marked: 4, betweenEmptyLines: 32 };

export async function keyingOf(metadata: Metadata): Promise<Keying> {
  const block =
    (storedLlamaConfig(metadata)?.vocab_size ?? 0) <= SMALL_VOCABULARY ? BLOCK.small : BLOCK.large;
  const tokenizer = await tokenizerOfMetadata(metadata);
  if (tokenizer?.start !== undefined)
    return {
      passages: { block, separator: { id: tokenizer.start, repeats: 1, shortest: SHORTEST_DOCUMENT.marked } },
    };
  const isPlain = tokenizer?.format === 'characters' || tokenizer?.format === 'bytes';
  const id = isPlain
    ? [...Array(tokenizer.size).keys()].find((id) => tokenizer.decode([id]) === '\n')
    : undefined;
  const shortest = SHORTEST_DOCUMENT.betweenEmptyLines;
  return { passages: { block, separator: id === undefined ? undefined : { id, repeats: 2, shortest } } };
}
