// Held-out rows that are training rows too. They are reported and kept, since in a table of few columns equal rows
// are different cases, and leaving them out would change what is learnt.
import type { Split } from '@millrace/core';
import { fingerprintOf, keyOf } from '../fingerprint.js';
import { KeySet } from '../key-set.js';

export class Overlap {
  private readonly training = new KeySet();
  private readonly heldOut: Record<string, bigint[]> = {};

  add(split: Split, label: string, values: readonly (number | string)[]): void {
    const numbers = new Float32Array(values.length);
    let texts = label;
    values.forEach((value, i) =>
      typeof value === 'number' ? (numbers[i] = value) : (texts += `\0${value}`),
    );
    const key = keyOf(numbers) ^ fingerprintOf(texts) || 1n;
    if (split === 'train') this.training.add(key);
    else (this.heldOut[split] ??= []).push(key);
  }

  notes(): string[] {
    return Object.entries(this.heldOut).flatMap(([split, keys]) => {
      const { length } = keys.filter((key) => this.training.has(key));
      if (length === 0) return [];
      return (
        `Warning: ${length} of the ${keys.length} ${split} rows are also in the training files, so their scores may be too good. ` +
        'Unless they are equal by chance, remove them there.'
      );
    });
  }
}
