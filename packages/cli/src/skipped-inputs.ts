// The inputs that `predict` passes over. Each of the first few gets a warning, and --json lists them.
import type { Skipped } from '@millrace/ingest';
import { counted, warn } from './terminal.js';

const MOST_WARNINGS = 10;
/** A corpus may hold any number of unusable files, and memory must not grow with them. */
const MOST_LISTED = 10_000;

export class SkippedInputs {
  private readonly listed: Skipped[] = [];
  private total = 0;

  readonly add = (skipped: Skipped): void => {
    if (this.total++ < MOST_LISTED) this.listed.push(skipped);
  };

  /** Warns, and gives the keys for --json. */
  report(): { skipped: Skipped[]; skipped_count: number } {
    const { listed, total } = this;
    for (const { source, detail } of listed.slice(0, MOST_WARNINGS)) warn(`${source} is skipped: ${detail}.`);
    const which = total > MOST_LISTED ? `the first ${counted(MOST_LISTED, 'input')}` : 'them';
    if (total > MOST_WARNINGS)
      warn(`${counted(total - MOST_WARNINGS, 'more is', 'more are')} skipped; --json lists ${which}.`);
    return { skipped: listed, skipped_count: total };
  }
}
