import type { Keying } from '@millrace/features/internal';
import type { Metadata } from '@millrace/models';
import { encodingIn } from '@millrace/models/internal';

/** A table's row is recognised by the columns that the network reads. */
export function tableKeying(metadata: Metadata, source: string): Keying {
  const encoding = encodingIn({ metadata }, source);
  return encoding.kind === 'table'
    ? { columns: encoding.columns.map(({ name, kind }) => ({ name, kind })) }
    : {};
}
