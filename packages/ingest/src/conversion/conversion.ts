// One conversion: a reader's entries go through the writer into one folder. A later conversion does only what is
// missing, and ends with the rows and splits that a new folder would get.
import { resolve } from 'node:path';
import { fromPull, type Manifest, UserError } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { acceptedDamage, blameDamage } from '../inputs/streams.js';
import type { Skipped } from '../skip.js';
import { drawOf } from './drawn-splits.js';
import { findReleaseSet, KEPT_FROM_RELEASE } from './first-release.js';
import { rootOf } from './journal.js';
import { OutputFolder } from './output-folder.js';
import { type Reader, type Reading, type Survey, surveyOf, type Work } from './reader.js';
import {
  type ConvertEvent,
  type ConvertOptions,
  DEFAULT_VAL_SHARE,
  inputsOf,
  type ReaderOptions,
  type WriteOptions,
} from './request.js';
import { EarlierWorkIsOutdated, ShardWriter } from './shard-writer.js';
import type { Storage } from './storage.js';

export interface ConversionOptions extends WriteOptions, ReaderOptions {
  /** A stage or a parser of the user's has a hand in the rows. */
  readonly hasUserCode?: boolean;
  /** Messages name options, and not flags. */
  readonly isPipeline?: boolean;
}

type Progress = Extract<ConvertEvent, { type: 'progress' }>;
type Done = Extract<ConvertEvent, { type: 'done' }>;

/** Passes over the steps of long work, with a turn for the consumer after each. */
async function* stepsOf<T>(
  steps: AsyncIterator<unknown, T>,
  progress: Progress,
): AsyncGenerator<Progress, T> {
  try {
    for (let step = await steps.next(); ; step = await steps.next()) {
      if (step.done) return step.value;
      yield progress;
    }
  } finally {
    await steps.return?.();
  }
}

/** `undefined` if it is aborted. */
async function* write<Row, Context>(
  writer: ShardWriter,
  storage: Storage<unknown, Row, Context>,
  [{ listed }, survey]: [Reading<Row, Context>, Survey<Row, Context>],
  options: WriteOptions & { readonly mayReuse: boolean; readonly signal: AbortSignal },
): AsyncGenerator<Progress, Done | undefined> {
  const { signal, mayReuse } = options;
  const placer = storage.placer(writer, survey.context, options);
  try {
    const { pending, begun } = await writer.start(placer, mayReuse ? survey.units : undefined);
    const [{ shares }, before] = [writer.plan, writer.entries];
    const work: Work = {
      pending: pending ?? survey.units ?? [],
      firstIndexOf: ({ key }) => begun.get(key) ?? 0,
      validates: (content) => drawOf(content, shares) < shares.val_share,
      signal,
    };
    const totalBytes = sum((pending ?? listed ?? []).map(({ bytes }) => bytes));
    let progress: Progress = { type: 'progress', items: 0, bytes: 0, totalBytes };
    const chunks = survey.read(work);
    for await (const chunk of placer.prepare?.(chunks, work) ?? chunks) {
      for (const entry of chunk.entries) {
        if (begun.size > 0 && entry.unit && (entry.index ?? 0) < work.firstIndexOf(entry.unit)) continue;
        if (writer.isCommitDue(placer, entry)) await writer.commit(placer, entry);
        writer.add(placer, entry);
      }
      yield (progress = { ...progress, items: progress.items + chunk.entries.length, ...chunk.progress });
    }
    if (signal.aborted) return undefined;
    await writer.commit(placer);
    const rest = placer.finish?.();
    for await (const step of rest instanceof Promise ? [await rest] : (rest ?? [])) {
      void step;
      await writer.flushSkips();
      yield progress;
    }
    const manifest = await writer.publish();
    // A game log is one entry, also in an archive.
    if (!listed) return { type: 'done', manifest, converted: writer.entries - before, reused: before };
    const left = before > 0 && pending ? sum(pending.map(({ files = 1 }) => files)) : listed.length;
    const converted = Math.min(left, listed.length);
    return { type: 'done', manifest, converted, reused: listed.length - converted };
  } finally {
    placer.close?.();
  }
}

export async function* conversion<Row, Context>(
  storage: Storage<unknown, Row, Context>,
  open: () => Promise<Reading<Row, Context>>,
  options: ConversionOptions,
  signal: AbortSignal,
): AsyncGenerator<ConvertEvent> {
  const { out, valShare = DEFAULT_VAL_SHARE, seed = 0, replace, version, hasUserCode, isPipeline } = options;
  const { strict = false, acceptDamaged = false } = options;
  const reading = await open();
  const { given, listed } = reading;
  const asked = { val_share: reading.hasVal ? 0 : valShare, seed };
  const own = storage.settingsOf?.(asked, options) ?? asked;
  const settings = { ...reading.settings, ...own };
  if (!(valShare >= 0 && valShare < 1)) throw new RangeError('valShare must be from 0 to below 1.');
  const [kind, mayReuse] = [storage.name, !hasUserCode || version !== undefined];
  const decisive = [kind, own, reading.settings, hasUserCode ? [version, isPipeline] : []];
  const request =
    listed &&
    rootOf(
      decisive,
      [strict, acceptDamaged],
      Object.values(given?.inputs ?? {}).map((inputs) => inputs.map((input) => resolve(input))),
      listed.map(({ key }) => key.toString(36)),
    );

  const isOther = (earlier: Manifest): boolean => storage.isOther?.(earlier, settings) ?? false;
  const folder = await OutputFolder.open({ out, kind, replace, given, isOther, request, isPipeline });
  let survey: Survey<Row, Context> | undefined;
  let done: Done | undefined;
  // What an interrupted conversion has done is kept for the next one.
  let keepsWork = false;
  try {
    const released = hasUserCode ? undefined : await findReleaseSet(folder, settings, reading, options);
    if (folder.earlier && (released ? !released.hasAdditions : mayReuse && (await folder.isUpToDate()))) {
      const reused = listed?.length ?? sum(Object.values(given?.files ?? {}).map(({ length }) => length));
      done = { type: 'done', manifest: folder.earlier, converted: 0, reused };
    } else {
      keepsWork = mayReuse;
      const damage: Skipped[] = [];
      for (const file of acceptDamaged ? (listed ?? []) : [])
        for (const skipped of (await acceptedDamage(file))?.skipped ?? []) damage.push(skipped);
      const totalBytes = sum(listed?.map(({ bytes }) => bytes) ?? []);
      survey = yield* stepsOf(surveyOf(reading), { type: 'progress', items: 0, bytes: 0, totalBytes });
      keepsWork &&= survey.units !== undefined;
      const shares = survey.hasVal ? { val_share: 0, seed } : asked;
      // Damage that was listed above is in no part's record, so those parts stand only while it is accepted.
      const root = rootOf(decisive, survey.hasVal ?? false, survey.decided, damage.length > 0);
      await released?.carryOver?.(root);
      const plan = { root, settings, shares, strict, acceptDamaged };
      const skipped = [...damage, ...(survey.skipped ?? [])];
      for (const reuses of [mayReuse, false]) {
        try {
          const writer = new ShardWriter(folder, plan, skipped);
          done = yield* write(writer, storage, [reading, survey], { ...options, mayReuse: reuses, signal });
          break;
        } catch (error) {
          if (!(error instanceof EarlierWorkIsOutdated)) throw error;
          if (!reuses)
            throw new UserError(
              'Held-out rows must come first: those for testing, and then those for validation.',
            );
        }
      }
    }
    if (released && done?.reused) done = { ...done, note: KEPT_FROM_RELEASE };
  } catch (error) {
    // After a failure it is kept only where there is no set to go back to.
    keepsWork &&= !folder.earlier;
    if (error instanceof UserError) await blameDamage(listed ?? [], error.message);
    throw error;
  } finally {
    await Promise.all([survey?.close?.(), keepsWork || folder.tidy()]).finally(() => folder.close());
  }
  if (done) yield done;
}

export function convert<Row, Context, Options extends ConvertOptions & ConversionOptions>(
  storage: Storage<unknown, Row, Context>,
  reader: Reader<Row, Context, NoInfer<Options>>,
  options: Options,
): Observable<ConvertEvent> {
  const open = (): Promise<Reading<Row, Context>> => reader(inputsOf(options.inputs, options), options);
  return fromPull((signal) => conversion(storage, open, options, signal));
}
