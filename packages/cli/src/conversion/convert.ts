// A conversion on the terminal: its progress, what it decided by itself, and what it made.
import { join } from 'node:path';
import { type Manifest, toPull } from '@millrace/core';
import { rowsName, SKIPPED_FILE, SPLITS } from '@millrace/core/internal';
import type { ConvertOptions } from '@millrace/ingest';
import type { KindEntry } from '../kind-entry.js';
import { Progress } from '../progress.js';
import { count, counted, say, warn } from '../terminal.js';

const MOST_NOTES = 15;

export interface Converted {
  readonly manifest: Manifest;
  readonly converted: number;
  readonly reused: number;
}

function sayNotes({ about }: Manifest): void {
  const { notes = [] } = (about ?? {}) as { notes?: string[] };
  for (const note of notes.slice(0, MOST_NOTES)) say(note);
  if (notes.length > MOST_NOTES) say(`The manifest has ${counted(notes.length - MOST_NOTES, 'more note')}.`);
}

export async function convertWithProgress(
  kind: KindEntry,
  request: ConvertOptions,
  signal: AbortSignal,
): Promise<Converted> {
  const progress = new Progress('convert');
  try {
    for await (const event of toPull(kind.convert(request), signal)) {
      if (event.type === 'done') {
        progress.clear();
        sayNotes(event.manifest);
        if (event.manifest.skipped.damaged)
          warn(
            `Only part of a damaged archive was used. ${join(request.out, SKIPPED_FILE)} says which, and how much.`,
          );
        return event;
      }
      const { bytes, totalBytes, items } = event;
      progress.update(bytes, totalBytes, (seconds) => `${count(items)} read, ${count(items / seconds)}/s`);
    }
  } finally {
    progress.clear();
  }
  say('Interrupted. Run the same command again to finish.');
  throw signal.reason;
}

export function describeRows({ kind, rows }: Manifest): string {
  const splits = SPLITS.filter((split) => rows[split] > 0);
  return `${splits.map((split) => `${count(rows[split])} ${split}`).join(', ')} ${rowsName(kind)}`;
}

export function describeConversion({ manifest, reused }: Converted, out: string): string[] {
  const skipped = Object.entries(manifest.skipped).map(([reason, files]) => `${count(files)} ${reason}`);
  const lines = [`${out} holds ${describeRows(manifest)}.`];
  if (reused > 0)
    lines.push(`${counted(reused, 'file was', 'files were')} converted before and not read again.`);
  if (skipped.length > 0) lines.push(`Skipped: ${skipped.join(', ')}. See ${join(out, SKIPPED_FILE)}.`);
  return lines;
}
