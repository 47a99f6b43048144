// Converting and simulating with progress on the terminal, for the commands that do either.
import { existsSync } from 'node:fs';
import { join, normalize } from 'node:path';
import { type Manifest, toPull } from '@millrace/core';
import { MANIFEST_FILE, SPLITS } from '@millrace/core/internal';
import type { ConvertRequest, KindEntry, SampleRequest } from './kinds.js';
import { Progress } from './progress.js';
import { count, say } from './terminal.js';

export interface Converted {
  readonly manifest: Manifest;
  readonly converted: number;
  readonly reused: number;
}

export async function convertWithProgress(
  kind: KindEntry,
  request: ConvertRequest,
  signal: AbortSignal,
): Promise<Converted> {
  const progress = new Progress('convert');
  try {
    for await (const event of toPull(kind.convert(request), signal)) {
      if (event.type === 'done') return event;
      progress.update(
        event.bytes,
        event.totalBytes,
        (seconds) => `${count(event.items)} files, ${count(event.items / seconds)}/s`,
      );
    }
  } finally {
    progress.clear();
  }
  say('Interrupted. Run the same command again to convert the rest.');
  throw signal.reason;
}

export async function sampleWithProgress(
  kind: KindEntry,
  request: SampleRequest,
  signal: AbortSignal,
): Promise<void> {
  const progress = new Progress('simulate');
  try {
    for await (const done of toPull(kind.sample(request), signal)) {
      progress.update(done, request.count, () => `${count(done)} of ${count(request.count)} ${kind.name}`);
    }
  } finally {
    progress.clear();
  }
  signal.throwIfAborted();
}

export function describeRows({ kind, rows }: Manifest): string {
  return `${SPLITS.flatMap((split) => (rows[split] ? [`${count(rows[split])} ${split}`] : [])).join(', ')} ${kind}`;
}

export function describeConversion({ manifest, reused }: Converted, out: string): string {
  const skipped = Object.entries(manifest.skipped).map(([reason, files]) => `${count(files)} ${reason}`);
  return [
    `${out} holds ${describeRows(manifest)}.`,
    ...(reused > 0 ? [`${count(reused)} files were converted before and not read again.`] : []),
    ...(skipped.length > 0
      ? [`Skipped: ${skipped.join(', ')}. They are listed in ${join(out, 'skipped.jsonl')}.`]
      : []),
  ].join('\n');
}

export const sampleShardsPath = (kind: KindEntry): string => join('data', `simulated-${kind.name}`);

/** Simulates the built-in sample and converts it. A whole one from before is used again. */
export async function convertSample(
  kind: KindEntry,
  request: Omit<ConvertRequest, 'inputs'>,
  signal: AbortSignal,
): Promise<Converted> {
  const raw = `${normalize(`${request.out}/.`)}-raw`;
  say(
    `No input was given, so this uses a built-in sample of ${count(kind.sampleCount)} simulated ${kind.name}.`,
  );
  if (!existsSync(raw) || !existsSync(join(request.out, MANIFEST_FILE))) {
    await sampleWithProgress(kind, { out: raw, count: kind.sampleCount, threads: request.threads }, signal);
  }
  return convertWithProgress(kind, { ...request, inputs: [raw] }, signal);
}
