// The records of a JSON file of any size, as text: its lines, or the items of its one list.
import { UserError } from '@millrace/core';

const MAX_RECORD_LENGTH = 2 ** 26;

/** Gives the records that each further stretch of text completes, and at `end` the rest. */
export interface RecordSplitter {
  add(text: string): string[];
  end(): string[];
}

function refuseIfTooLong(unfinished: string, source: string, number: number): void {
  if (unfinished.length > MAX_RECORD_LENGTH)
    throw new UserError(
      `${source}:${number} is longer than the limit of 64 million characters for a JSON record.`,
    );
}

export class LineSplitter implements RecordSplitter {
  private unfinished = '';
  private count = 0;

  constructor(private readonly source: string) {}

  add(text: string): string[] {
    const lines = text.split('\n');
    lines[0] = this.unfinished + lines[0];
    this.unfinished = lines.pop() ?? '';
    refuseIfTooLong(this.unfinished, this.source, (this.count += lines.length) + 1);
    return lines;
  }

  end(): string[] {
    return [this.unfinished];
  }
}

/** It follows only brackets and quotes. Each item is checked when it is parsed. */
export class ListSplitter implements RecordSplitter {
  private unfinished = '';
  private count = 0;
  private depth = 0;
  private isInString = false;
  /** How much of the next text an escape covers. */
  private escaped = 0;
  private hasOpened = false;

  constructor(private readonly source: string) {}

  add(text: string): string[] {
    const items: string[] = [];
    const marks = /["\\,[\]{}]/g;
    let [from, next] = [0, this.escaped];
    for (;;) {
      marks.lastIndex = next;
      const mark = marks.exec(text);
      if (!mark) break;
      const [character] = mark;
      next = mark.index + (this.isInString && character === '\\' ? 2 : 1);
      if (character === '"') this.isInString = !this.isInString;
      if (this.isInString || character === '"') continue;
      if (this.depth === 0) {
        if (this.hasOpened)
          throw new UserError(
            `${this.source} has more after its list. It must be one list of records, or have one object on each line.`,
          );
        [this.hasOpened, this.unfinished, from] = [true, '', next];
      } else if (this.depth === 1 && (character === ',' || character === ']')) {
        items.push(this.unfinished + text.slice(from, mark.index));
        [this.unfinished, from] = ['', next];
      }
      this.depth += '[{'.includes(character) ? 1 : ']}'.includes(character) ? -1 : 0;
    }
    this.escaped = Math.max(0, next - text.length);
    refuseIfTooLong((this.unfinished += text.slice(from)), this.source, (this.count += items.length) + 1);
    return items;
  }

  end(): string[] {
    if (this.depth > 0) throw new UserError(`${this.source} is cut short: its list does not end.`);
    return [];
  }
}
