// Documents and token files as a shard set with a row for each token. Text is encoded after any stage of the user's.
import { UserError } from '@millrace/core';
import { type BuiltInKind, kindWith, type Storage } from '../conversion/storage.js';
import { Skip } from '../skip.js';
import { BpePlacer } from './bpe-placer.js';
import { answeredMessages } from './chat/forms.js';
import { contentOf, type Message } from './chat/messages.js';
import { marksDocuments, sourceOf, type TokenContext, type TokenRow } from './encode-rows.js';
import { RECORD_END } from './pieces.js';
import { TokenPlacer } from './token-placer.js';

/** A document, a conversation, or some of a token file's ids. A document of over 98,304 characters comes in pieces. */
export interface TextPiece {
  /** The file, with the line or row of a record. */
  readonly source: string;
  /** Empty for a conversation or a token file. */
  readonly text: string;
  readonly messages?: readonly Message[];
  readonly ids?: ArrayLike<number>;
}

/** Where no token marks documents, an empty line follows each record. A stage does not see it. */
const endsRecord = ({ text = '', record }: TokenRow, context: TokenContext): boolean =>
  record !== undefined && !marksDocuments(context) && text.endsWith(RECORD_END);

function messagesOfStage(source: string, given: unknown): Message[] {
  try {
    return answeredMessages(given);
  } catch (error) {
    throw error instanceof Skip ? new UserError(`${source} is no conversation: ${error.message}.`) : error;
  }
}

export const TOKENS: Storage<TextPiece, TokenRow, TokenContext> = {
  name: 'tokens',
  settingsOf: (shares, { valShare }) => ({ ...shares, share_given: valShare !== undefined }),
  placer(writer, context, { valShare }) {
    const validating = [...context.sources.values()].find(
      ({ split, isSplitByName }) => split === 'val' && isSplitByName,
    );
    if (validating && valShare)
      throw new UserError(`${validating.name} is validation data by its name, so leave out --val-share.`);
    return context.bpe ? new BpePlacer(writer, context) : new TokenPlacer(writer, context, valShare);
  },
  valuesOf(row, context) {
    const { text = '', messages, ids } = row;
    const source = sourceOf(row);
    if (messages) return [{ source, text: '', messages }];
    return [
      {
        source,
        text: endsRecord(row, context) ? text.slice(0, -RECORD_END.length) : text,
        ...(ids && { ids }),
      },
    ];
  },
  rowOf({ source, text, messages: given, ids }, context, from) {
    const row = from ? { ...from, messages: undefined } : { name: String(source), opensDocument: true };
    if (given) {
      const messages = messagesOfStage(source, given);
      return { ...row, opensDocument: true, ids: undefined, text: contentOf(messages), messages };
    }
    if (ids) {
      const stored = Uint32Array.from(ids);
      if (stored.every((id, i) => id === ids[i])) return { ...row, text: undefined, ids: stored };
    } else if (typeof text === 'string') {
      const isEnded = from ? endsRecord(from, context) : !marksDocuments(context);
      return { ...row, ids: undefined, text: isEnded && text ? text + RECORD_END : text };
    }
    throw new UserError(
      `${source}: a row of tokens needs a \`text\`, \`messages\`, or whole numbers as its \`ids\`.`,
    );
  },
  contextOf: () => ({ sources: new Map() }),
};

export const tokens: BuiltInKind<TextPiece> = kindWith(TOKENS);
