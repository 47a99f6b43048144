export type SkipReason =
  | 'corrupt'
  | 'duplicate'
  | 'east-only'
  | 'empty'
  | 'multiple-games'
  | 'three-player'
  | 'too-large'
  | 'truncated'
  | 'unreadable'
  | 'unrelated';

/** An input that was left out. */
export interface Skipped {
  readonly source: string;
  readonly reason: SkipReason;
  readonly detail: string;
}

/** Thrown by a reader to leave its input out. */
export class Skip extends Error {
  constructor(
    readonly reason: SkipReason,
    detail: string,
  ) {
    super(detail);
  }

  of(source: string): Skipped {
    return { source, reason: this.reason, detail: this.message };
  }
}

/** False for sound inputs that were only filtered out. */
export function isFault({ reason }: Skipped): boolean {
  return reason !== 'duplicate' && reason !== 'east-only';
}

/** For where skipping is not an option. */
export function cannotUse({ source, reason, detail }: Skipped): string {
  return `${source} cannot be used (${reason}): ${detail}.`;
}
