// What a column's texts look like, in one file.
import { dateIn, type DateOrder } from '@millrace/core/internal';
import { detached } from '../inputs/delimited.js';

export interface Sighting<Cell = string> {
  readonly cell: Cell;
  readonly line: number;
}

/** Two words, or a few characters of a script without spaces. */
const WORDY =
  /\p{L}[\p{L}\p{M}][^\p{L}\s@/|,;]*[\s@/|,;]\P{L}*\p{L}[\p{L}\p{M}]|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]{4}/u;
const LOOKED_AT = 200;

export class TextShapes {
  dates = 0;
  wordy = 0;
  withDigits = 0;
  /** The first date that needs each order of day and month, and the first that could have either. */
  readonly first: Partial<Record<DateOrder | 'either', Sighting>> = {};

  add(cell: string, line: number): void {
    if (/\d/.test(cell)) {
      this.withDigits++;
      if (this.addDate(cell, line)) return;
    }
    if (WORDY.test(cell.slice(0, LOOKED_AT))) this.wordy++;
  }

  private addDate(cell: string, line: number): boolean {
    if (!dateIn(cell)) {
      const [dmy, mdy] = [dateIn(cell, 'dmy'), dateIn(cell, 'mdy')];
      if (!dmy && !mdy) return false;
      this.first[dmy && mdy ? 'either' : dmy ? 'dmy' : 'mdy'] ??= { cell: detached(cell), line };
    }
    this.dates++;
    return true;
  }
}
