// One conversion: its progress, what it decided by itself, and what it made.
import { join } from 'node:path';
import { type Kind, type Manifest, toPull, UserError } from '@millrace/core';
import { rowsName, SKIPPED_FILE, SPLITS } from '@millrace/core/internal';
import type { ConvertOptions } from '@millrace/ingest';
import type { Log } from '../log.js';
import { count, counted } from '../numbers.js';
import type { Converter } from './converters.js';

const MOST_NOTES = 15;

export interface Converted {
  /** The shard set's folder. */
  readonly out: string;
  readonly manifest: Manifest;
  readonly converted: number;
  readonly reused: number;
}

/** Loaded on demand, since it brings the readers of raw files with it. */
export async function converterOf(kind: string | Kind): Promise<Converter> {
  const { CONVERTERS, ownConverter } = await import('./converters.js');
  if (typeof kind !== 'string') return ownConverter(kind);
  const found = CONVERTERS.find(({ name }) => name === kind);
  if (found) return found;
  const names = CONVERTERS.map(({ name }) => name).join(', ');
  throw new UserError(
    `"${kind}" is not a kind of data. Choose from: ${names}, or name a module such as ./my-kind.js.`,
  );
}

function logNotes({ about }: Manifest, log: Log): void {
  const { notes = [] } = (about ?? {}) as { notes?: string[] };
  for (const note of notes.slice(0, MOST_NOTES)) log.info(note);
  if (notes.length > MOST_NOTES)
    log.info(`The manifest has ${counted(notes.length - MOST_NOTES, 'more note')}.`);
}

export async function convertWithProgress(
  kind: Converter,
  request: ConvertOptions,
  signal: AbortSignal,
  log: Log,
): Promise<Converted> {
  const progress = log.progress?.('convert');
  try {
    for await (const event of toPull(kind.convert(request), signal)) {
      if (event.type === 'done') {
        progress?.clear();
        logNotes(event.manifest, log);
        if (event.note) log.info(event.note);
        if (event.manifest.skipped.damaged)
          log.warn(
            `Only part of a damaged archive was used. ${join(request.out, SKIPPED_FILE)} says which, and how much.`,
          );
        return { ...event, out: request.out };
      }
      const { bytes, totalBytes, items } = event;
      progress?.update(bytes, totalBytes, (seconds) => `${count(items)} read, ${count(items / seconds)}/s`);
    }
  } finally {
    progress?.clear();
  }
  log.info('Interrupted. Run the same command again to finish.');
  throw signal.reason;
}

export function describeRows({ kind, rows }: Manifest): string {
  const splits = SPLITS.filter((split) => rows[split] > 0);
  return `${splits.map((split) => `${count(rows[split])} ${split}`).join(', ')} ${rowsName(kind)}`;
}

export function describeConversion({ out, manifest, reused }: Converted): string[] {
  const skipped = Object.entries(manifest.skipped).map(([reason, files]) => `${count(files)} ${reason}`);
  const lines = [`${out} holds ${describeRows(manifest)}.`];
  if (reused > 0)
    lines.push(`${counted(reused, 'file was', 'files were')} converted before and not read again.`);
  if (skipped.length > 0) lines.push(`Skipped: ${skipped.join(', ')}. See ${join(out, SKIPPED_FILE)}.`);
  if (manifest.skipped['three-player'])
    lines.push('Three-player games convert with --players 3, into a set of their own.');
  if (manifest.skipped['four-player'])
    lines.push('Four-player games convert without --players 3, into a set of their own.');
  return lines;
}
