// Simulated stories from a small grammar. A story keeps its names and things, which a model must learn to look back for.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fromPull, randomFor } from '@millrace/core';
import { makeFolder } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import type { SampleOptions } from '../conversion/request.js';

const WORDS: Record<string, string[]> = {
  animal: ['otter', 'heron', 'mouse', 'badger', 'frog', 'goat', 'wren', 'hare'],
  friend: ['miller', 'duck', 'fox', 'owl', 'baker', 'toad', 'crow', 'mole'],
  thing: ['wheel', 'sack', 'boat', 'lamp', 'stone', 'rope', 'key', 'loaf'],
  place: ['mill', 'pond', 'bridge', 'barn', 'weir', 'field', 'lane', 'orchard'],
  look: ['old', 'small', 'wet', 'heavy', 'bright', 'round'],
};
const SENTENCES = [
  ['The {animal} lived by the {place}.', 'One day the {animal} went to the {place}.'],
  [
    'It found the {look} {thing} there.',
    'The {look} {thing} lay in the grass.',
    'It wanted the {look} {thing}.',
  ],
  [
    'The {friend} came to help.',
    '"Is that my {thing}?" asked the {friend}.',
    'Then the {friend} called out.',
  ],
  ['They took the {thing} back to the {place}.', 'The {animal} gave the {thing} to the {friend}.'],
];
const STORIES_PER_CHUNK = 1000;

function story(seed: number, index: number): string {
  const random = randomFor(seed, 'story', index);
  const pick = (choices: string[]): string => choices[random.below(choices.length)];
  const cast: Record<string, string> = {};
  return SENTENCES.map(pick)
    .join(' ')
    .replace(/\{(\w+)\}/g, (_, role: string) => (cast[role] ??= pick(WORDS[role])));
}

/** Writes `count` simulated stories as one file of JSON Lines, and emits how many are written so far. */
export function sampleStories({ out, count, seed = 0 }: SampleOptions): Observable<number> {
  return fromPull(async function* () {
    await makeFolder(out);
    for (let from = 0; from < count; from += STORIES_PER_CHUNK) {
      const length = Math.min(STORIES_PER_CHUNK, count - from);
      const lines = Array.from({ length }, (_, i) => `${JSON.stringify({ text: story(seed, from + i) })}\n`);
      await writeFile(join(out, `simulated-${seed}.jsonl`), lines.join(''), { flag: from === 0 ? 'w' : 'a' });
      yield from + length;
    }
  });
}
