export type SkipReason =
  | 'corrupt'
  | 'damaged'
  | 'duplicate'
  | 'east-only'
  | 'empty'
  | 'four-player'
  | 'ignored'
  | 'malformed'
  | 'multiple-games'
  | 'three-player'
  | 'too-large'
  | 'too-small'
  | 'truncated'
  | 'unlabelled'
  | 'unreadable'
  | 'unrelated'
  | 'unsupported';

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
  return !['duplicate', 'east-only', 'ignored', 'too-small'].includes(reason);
}

/** For where skipping is not an option. */
export function cannotUse({ source, reason, detail }: Skipped): string {
  return `${source} cannot be used (${reason}): ${detail}.`;
}

/** Damage to an archive may cost any number of inputs, so it is skipped only where the user says so. */
export function damageMessage({ source, detail }: Skipped): string {
  return `${source} is damaged: ${detail}. Fetch or pack the archive again, or add --accept-damaged to use what can be read.`;
}

export const isUnreadable = (result: object): boolean => 'reason' in result && result.reason === 'unreadable';
