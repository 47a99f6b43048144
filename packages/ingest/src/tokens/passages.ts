// Estimates how much of a held-out split also stands in the training split, inside other documents or token files.
// Passages are sampled by their content, so the same ones are picked wherever a text stands. The sample thins out as
// the data grows, which keeps its memory fixed.
import type { Split } from '@millrace/core';
import { keyOf } from '../fingerprint.js';
import type { Ids } from './bins.js';

export const PASSAGE_TOKENS = 128;
const MOST_PASSAGES = 2 ** 14;
/** At first one passage in 2^5 is picked. */
const FIRST_RARITY = 5;

type Passage = Record<Split, number> & { readonly rarity: number };

export class PassageSample {
  private readonly passages = new Map<bigint, Passage>();
  private rarity = FIRST_RARITY;

  add(ids: Ids, split: Split): void {
    let [hash, picked] = [0, 0];
    for (let at = 0; at < ids.length; at++) {
      // It depends on the last 32 ids.
      hash = ((hash << 1) + Math.imul(ids[at] + 1, 0x9e3779b1)) | 0;
      const rarity = Math.clz32(Math.imul(hash, 0x85ebca6b));
      // A run of one id would be picked at every place.
      if (rarity < this.rarity || at + 1 < PASSAGE_TOKENS || hash === picked) continue;
      picked = hash;
      const key = keyOf(new Uint32Array(ids.subarray(at + 1 - PASSAGE_TOKENS, at + 1)));
      const passage = this.passages.get(key) ?? { train: 0, val: 0, test: 0, rarity };
      passage[split]++;
      if (this.passages.set(key, passage).size > MOST_PASSAGES) this.thinOut();
    }
  }

  /** Passages that recur within the split are taken for boilerplate, which any text of its kind would have. */
  overlap(split: Split): { readonly passages: number; readonly share: number } {
    let [all, passages] = [0, 0];
    for (const passage of this.passages.values()) {
      all += passage[split];
      if (passage[split] === 1 && passage.train > 0) passages++;
    }
    return { passages, share: passages / Math.max(1, all) };
  }

  private thinOut(): void {
    this.rarity++;
    for (const [key, { rarity }] of this.passages) if (rarity < this.rarity) this.passages.delete(key);
  }
}
