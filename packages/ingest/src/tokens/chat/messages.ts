export interface Message {
  readonly role: 'system' | 'user' | 'assistant';
  readonly content: string;
  /** An answer's thinking, for the templates that take it apart from `content`. */
  readonly reasoning_content?: string;
  /** 0 leaves an answer out of the loss. */
  readonly weight?: 0;
}

export const isScored = ({ role, weight }: Message): boolean => role === 'assistant' && weight !== 0;

/** What tells one conversation from another. */
export const contentOf = (messages: readonly Message[]): string =>
  messages
    .map(({ role, content, reasoning_content = '' }) => `${role}\0${reasoning_content}${content}\0`)
    .join('');
