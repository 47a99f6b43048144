// The rows of a user's own kind as shards.
import { type Kind, UserError } from '@millrace/core';
import { storedRow, wordsOf } from '@millrace/core/internal';
import { DrawnSplits } from '../conversion/drawn-splits.js';
import type { Storage } from '../conversion/storage.js';
import { keyOf } from '../fingerprint.js';

const GROUP_ROWS = 4096;

export type OwnRow = Record<string, unknown> & { source: string };

/** What the reader has to say of its inputs, if anything. */
export type Notes = readonly string[] | undefined;

export function ownStorage<Value>(kind: Kind<Value>): Storage<Value, OwnRow, Notes> {
  const { name, columns, content } = kind;
  const labels = Object.keys(columns).filter((column) => !content.includes(column));
  return {
    name,
    settingsOf: (shares) => ({ ...shares, columns, content }),
    placer(writer, notes) {
      return new DrawnSplits<OwnRow>(writer, {
        toArrow: (rows) => kind.toArrow(rows as readonly Value[]),
        groupRows: GROUP_ROWS,
        // Equal rows may be different events, and how often each occurs is what a model must learn.
        keepsCopies: true,
        about: () => ({ columns, content, notes }),
        sourceOf: ({ source }) => source,
        keysOf(row) {
          const [shown, others] = [wordsOf(row, content), wordsOf(row, labels)];
          return {
            content: keyOf(shown),
            labels: keyOf(others),
            bytes: shown.byteLength + others.byteLength,
          };
        },
      });
    },
    valuesOf: (row) => [{ ...row } as Value],
    rowOf(value, _, from) {
      const { source = from?.source ?? '' } = value as { source?: string | number };
      try {
        return Object.assign(storedRow(columns, value as object), { source: String(source) });
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        throw new UserError(
          `A row of ${name}${source ? ` from ${String(source)}` : ''} cannot be written: ${error.message}.`,
        );
      }
    },
    contextOf: () => undefined,
  };
}
