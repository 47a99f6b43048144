import { folderOf, scratch } from '#support/scratch.js';
import { openShards, randomFor } from '@millrace/core';
import { lastValueFrom } from 'rxjs';
import { convertTokens, tokenizerOfShards } from '../index.js';

/** Words that no other story has in this order, after its number. */
export function story(id, words = 40) {
  const random = randomFor('story', id);
  const word = () =>
    Array.from({ length: 2 + random.below(6) }, () => 'abcdefghijklmnopqrstuvwxyz'[random.below(26)]).join(
      '',
    );
  return `#${id} ${Array.from({ length: words }, word).join(' ')}.`;
}

export async function idsIn(shards, split) {
  const groups = await Promise.all(shards.split(split).rowGroups.map((group) => group.read()));
  return groups.flatMap((group) => [...group.getChild('token').toArray()]);
}

export const textIn = async (shards, split) =>
  (await tokenizerOfShards(shards)).decode(await idsIn(shards, split));

/** Converts a folder of these files, or the inputs in `options`, and reads each split back by `read`. */
export async function convertedTokens(files, options = {}, read = textIn) {
  const out = scratch();
  const { manifest } = await lastValueFrom(
    convertTokens({ inputs: files && [folderOf(files)], threads: 1, out, ...options }),
  );
  const shards = await openShards(out);
  const [train, val, test] = await Promise.all(['train', 'val', 'test'].map((split) => read(shards, split)));
  return { train, val, test, out, ...manifest };
}
