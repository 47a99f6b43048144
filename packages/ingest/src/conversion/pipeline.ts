// Readers and the writer as RxJS stages. A reader's Observable remembers the operators that are piped onto it, so a
// writer at the end can run the reader itself: it then knows the inputs, lists what is skipped, and can resume.
// Any other stream of rows is written as it comes.
import { fromPull, type Kind, type Manifest, toPull, UserError } from '@millrace/core';
import { filter, identity, map, type Observable, type OperatorFunction, tap } from 'rxjs';
import { refusalOf } from '../inputs/items.js';
import { ownStorage } from '../own/storage.js';
import { isFault, type Skipped } from '../skip.js';
import { conversion } from './conversion.js';
import {
  type Chunk,
  type Entry,
  type Reader,
  type Reading,
  type Survey,
  surveyOf,
  type Work,
} from './reader.js';
import { inputsOf, type ReaderOptions, type WriteOptions } from './request.js';
import type { BuiltInKind, Storage } from './storage.js';

const CHUNK_VALUES = 32;

/** A property, and not a WeakMap, so that it follows a value through `{ ...value }`. */
const ORIGIN = Symbol('origin');

type AnyStorage = Storage<object, unknown, unknown>;
type Open = (out?: string) => Promise<Reading<unknown, unknown>>;
type Stage = OperatorFunction<object, object>;

/** One run of a reader. */
interface Run {
  readonly kind: string;
  readonly settings: string;
  readonly context: unknown;
}

/** Its fields are private, so that printing or comparing values leaves them out. */
class Origin {
  readonly #fields: { run: Run; entry: Entry<unknown>; number: number };

  constructor(run: Run, entry: Entry<unknown>, number: number) {
    this.#fields = { run, entry, number };
  }

  static of(value: object): { run: Run; entry: Entry<unknown>; number: number } | undefined {
    const origin = (value as { [ORIGIN]?: Origin })[ORIGIN];
    return origin && origin.#fields;
  }
}

interface Pipeline {
  /** Of the reader's kind. */
  readonly name: string;
  readonly open: Open;
  readonly options: ReaderOptions;
  /** The reader's own rows. */
  readonly read: Observable<object>;
  readonly stage: Stage;
}

const pipelines = new WeakMap<Observable<object>, Pipeline>();

function remembering(rows: Observable<object>, pipeline: Pipeline): Observable<object> {
  if (pipelines.has(rows)) return rows;
  pipelines.set(rows, pipeline);
  function pipe(...operators: Stage[]): Observable<object> {
    if (operators.length === 0) return rows;
    const [first, ...others] = operators;
    const stage: Stage = (values) => first(pipeline.stage(values));
    return remembering(first(rows), { ...pipeline, stage }).pipe(...(others as []));
  }
  return Object.assign(rows, { pipe });
}

/** `onEntry` sees every entry before its values are yielded. */
async function* valuesIn(
  storage: AnyStorage,
  chunks: AsyncIterable<Chunk<unknown>>,
  run: Run,
  onEntry: (entry: Entry<unknown>, number: number) => void,
): AsyncGenerator<object> {
  let number = 0;
  for await (const { entries } of chunks) {
    for (const entry of entries) {
      onEntry(entry, ++number);
      const values =
        'row' in entry
          ? storage.valuesOf(entry.row, run.context)
          : storage.isSkipped
            ? [{ ...entry.skipped }]
            : [];
      for (const value of values) yield Object.assign(value, { [ORIGIN]: new Origin(run, entry, number) });
    }
  }
}

const runOf = (
  kind: string,
  { settings }: Reading<unknown, unknown>,
  { context, decided }: Survey<unknown, unknown>,
): Run => ({
  kind,
  settings: JSON.stringify([settings, decided]),
  context,
});

/** A reader's rows, for any consumer. */
export function rowsOf<Value, Row, Context, Options extends ReaderOptions>(
  typed: Storage<Value, Row, Context>,
  reader: Reader<Row, Context, NoInfer<Options>>,
  paths: readonly string[],
  options: Options,
): Observable<Value> {
  const [storage, { onSkip, strict, acceptDamaged }] = [typed as AnyStorage, options];
  const open: Open = (out) => reader(inputsOf(paths, options), { ...options, out });
  function passOver(skipped: Skipped): void {
    const isHeard = !strict && (onSkip !== undefined || storage.isSkipped !== undefined);
    if (skipped.reason === 'damaged' ? !acceptDamaged : isFault(skipped) && !isHeard)
      throw refusalOf(skipped);
    onSkip?.(skipped);
  }
  const rows = fromPull(async function* (signal) {
    const reading = await open();
    const steps = surveyOf(reading);
    let step = await steps.next();
    while (!step.done && !signal.aborted) step = await steps.next();
    if (!step.done) return void (await steps.return(undefined as never));
    const survey = step.value;
    try {
      survey.skipped?.forEach(passOver);
      const work = { pending: survey.units ?? [], firstIndexOf: () => 0, validates: () => false, signal };
      yield* valuesIn(storage, survey.read(work), runOf(storage.name, reading, survey), (entry) => {
        if ('skipped' in entry) passOver(entry.skipped);
      });
    } finally {
      await survey.close?.();
    }
  });
  const pipeline = { name: storage.name, open, options, read: rows, stage: identity };
  return remembering(rows, pipeline) as Observable<Value>;
}

function entryOf(storage: AnyStorage, value: object, run: Run): Entry<unknown> {
  if (storage.isSkipped?.(value))
    return { skipped: { source: value.source, reason: value.reason, detail: value.detail } };
  const origin = Origin.of(value);
  const isAlike = origin?.run.kind === run.kind;
  if (isAlike && origin.run.settings !== run.settings && run.context !== undefined)
    throw new UserError(
      `Rows of ${storage.name} that were read with different options cannot go in one shard set.`,
    );
  const from = origin && 'row' in origin.entry ? origin.entry : undefined;
  return {
    row: storage.rowOf(value, run.context, isAlike ? from?.row : undefined),
    split: from?.split ?? 'train',
    original: isAlike ? from?.original : undefined,
  };
}

function requireSplit(storage: AnyStorage, value: object): void {
  if (!Origin.of(value) && !storage.isSkipped?.(value))
    throw new UserError(
      'Some inputs are held out, so a stage must make its rows as `{ ...row, changes }`, which keeps their split.',
    );
}

/** The rows that a stage makes of another kind's. */
function fromOtherKind(storage: AnyStorage, { read, stage }: Pipeline): Observable<object> {
  let holdsOut = false;
  function see(value: object): void {
    const entry = Origin.of(value)?.entry;
    holdsOut ||= entry !== undefined && 'row' in entry && entry.split !== 'train';
  }
  return stage(read.pipe(tap(see))).pipe(tap((value) => holdsOut && requireSplit(storage, value)));
}

async function* inChunks(entries: AsyncIterable<Entry<unknown>>): AsyncGenerator<Chunk<unknown>> {
  const waiting: Entry<unknown>[] = [];
  for await (const entry of entries)
    if (waiting.push(entry) === CHUNK_VALUES) yield { entries: waiting.splice(0) };
  yield { entries: waiting };
}

/** The reader with the user's stage after it. With `resumes`, entries keep their positions. */
function throughStage(storage: AnyStorage, { open, options, stage }: Pipeline, resumes: boolean): Open {
  const { onSkip, acceptDamaged } = options;
  async function* entries(
    survey: Survey<unknown, unknown>,
    run: Run,
    work: Work,
  ): AsyncGenerator<Entry<unknown>> {
    /** Those that the stage does not see wait here for their turn. */
    const skips: [number, Entry<unknown>][] = [];
    let [holdsOut, reached] = [false, 0];
    const values = fromPull(() =>
      valuesIn(storage, survey.read(work), run, (entry, number) => {
        if ('row' in entry) return void (holdsOut ||= entry.split !== 'train');
        onSkip?.(entry.skipped);
        // A stage cannot filter damage away.
        if (entry.skipped.reason === 'damaged' && !acceptDamaged) throw refusalOf(entry.skipped);
        if (!storage.isSkipped) skips.push([number, resumes ? entry : { skipped: entry.skipped }]);
      }),
    );
    for await (const value of toPull(stage(values), work.signal)) {
      const origin = Origin.of(value);
      if (resumes && !(origin?.run === run && origin.number >= reached))
        throw new UserError(
          'With `version`, a stage must pass rows on in their order, each as itself or as `{ ...row, changes }`.',
        );
      if (holdsOut) requireSplit(storage, value);
      reached = origin?.run === run ? origin.number : Infinity;
      const due = skips.findIndex(([number]) => number > reached);
      for (const [, entry] of skips.splice(0, due < 0 ? skips.length : due)) yield entry;
      const position = resumes && { unit: origin?.entry.unit, index: origin?.entry.index };
      yield { ...entryOf(storage, value, run), ...position };
    }
    for (const [, entry] of skips) yield entry;
  }
  return async (out) => {
    const reading = await open(out);
    async function* survey(): AsyncGenerator<unknown, Survey<unknown, unknown>> {
      const found = yield* surveyOf(reading);
      found.skipped?.forEach((skipped) => onSkip?.(skipped));
      return {
        ...found,
        read: (work) => inChunks(entries(found, runOf(storage.name, reading, found), work)),
      };
    }
    return { ...reading, survey };
  };
}

/** Its first value says what the rows were read with. */
function streamReader(storage: AnyStorage, source: Observable<object>, signal: AbortSignal): Open {
  async function survey(): Promise<Survey<unknown, unknown>> {
    const values = toPull(source, signal);
    const close = async (): Promise<void> => void (await values.return());
    try {
      const first = (await values.next()).value ?? undefined;
      const known = first && Origin.of(first)?.run;
      if (known?.kind !== storage.name && !storage.contextOf)
        throw new UserError(`A set of the kind ${storage.name} can only be written from its reader's rows.`);
      const run =
        known?.kind === storage.name
          ? known
          : { kind: storage.name, settings: '', context: storage.contextOf?.(first) };
      async function* entries(): AsyncGenerator<Entry<unknown>> {
        if (first) yield entryOf(storage, first, run);
        for await (const value of values) yield entryOf(storage, value, run);
      }
      return { context: run.context, read: () => inChunks(entries()), close };
    } catch (error) {
      await close();
      throw error;
    }
  }
  return () => Promise.resolve({ settings: {}, hasVal: false, survey });
}

/**
 * Writes rows as a shard set, split by their content, and emits its manifest. The earlier set in `out` stays until
 * the new one is whole.
 */
export function writeShards<Value>(
  kind: Kind<Value> | BuiltInKind<Value>,
  options: WriteOptions,
): OperatorFunction<Value, Manifest> {
  const storage = ('storage' in kind ? kind.storage : ownStorage(kind)) as AnyStorage;
  return (source) =>
    fromPull((signal) => {
      const [rows, pipeline] = [source as Observable<object>, pipelines.get(source as Observable<object>)];
      const isOwnReader = pipeline?.name === storage.name;
      if (options.version !== undefined && !isOwnReader)
        throw new UserError(`\`version\` needs one reader of ${storage.name} at the start of the pipe.`);
      const open = isOwnReader
        ? throughStage(storage, pipeline, options.version !== undefined)
        : streamReader(storage, pipeline ? fromOtherKind(storage, pipeline) : rows, signal);
      // For any other stream, whether to accept damage was up to whoever read the files.
      const { strict, acceptDamaged } = isOwnReader
        ? pipeline.options
        : { strict: false, acceptDamaged: true };
      const all = { ...options, strict, acceptDamaged, hasUserCode: true, isPipeline: true };
      return conversion(storage, () => open(options.out), all, signal);
    }).pipe(
      filter((event) => event.type === 'done'),
      map(({ manifest }) => manifest),
    );
}
