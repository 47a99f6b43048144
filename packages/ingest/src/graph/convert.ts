// Reads edge tables: what each file holds, and its rows.
import { dirname, isAbsolute, join, normalize } from 'node:path';
import { type Manifest, type Split, UserError } from '@millrace/core';
import { parseSettings } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { convert } from '../conversion/conversion.js';
import { describeNamedSplits, heldOutByName } from '../conversion/named-splits.js';
import { rowsOf } from '../conversion/pipeline.js';
import type { Chunk, Entry, Reader, Survey } from '../conversion/reader.js';
import type { ConvertEvent, ConvertOptions, ReaderOptions, WriteOptions } from '../conversion/request.js';
import { listingOf, listSources, type SourceFile } from '../conversion/sources.js';
import { type InputStream, streamsOf } from '../inputs/streams.js';
import type { SkipReason } from '../skip.js';
import { type GraphConfig, graphConfigSchema } from './config.js';
import { otherTablesOf, requireOneGraph } from './data-sets.js';
import { edgeRows } from './edge-rows.js';
import type { FirstRow } from './first-rows.js';
import { checkChoices, describeLayout, type LayoutChoices } from './layouts.js';
import {
  configuredPlans,
  type Destination,
  type FilePlan,
  looksLikeTable,
  type Recognition,
  recognisingPlan,
} from './plans.js';
import { type EdgeBlock, GRAPH, type GraphContext, type NamedEdge } from './storage.js';

/** A file with more bad rows than this, or with more bad than good ones, has been misread. */
const MOST_RAGGED_ROWS = 1000;
const MOST_FILES_NAMED = 4;

interface GraphChoices extends Recognition, LayoutChoices {
  /** In place of recognising the files. The one input is then the config's path, which its own paths start from. */
  readonly config?: GraphConfig;
}

export interface ReadEdgesOptions extends ReaderOptions, GraphChoices {}
export interface ConvertGraphOptions extends ConvertOptions, Pick<WriteOptions, 'testShare'>, GraphChoices {}

type PlannedFile = SourceFile & { readonly plan: FilePlan; readonly isNamed: boolean };

async function planFiles(inputs: Manifest['inputs'], options: ReadEdgesOptions): Promise<PlannedFile[]> {
  const { config } = options;
  const planned = (files: SourceFile[], plan: FilePlan, names: readonly string[]): PlannedFile[] => {
    const named = new Set(names.map(normalize));
    return files.map((file) => ({ ...file, plan, isNamed: named.has(file.path) }));
  };
  if (!config)
    return planned(
      await listSources(inputs, options),
      recognisingPlan(options),
      Object.values(inputs).flat(),
    );
  if (
    options.val ??
    options.test ??
    options.columns ??
    options.nodeTypes ??
    (options.header ?? options.directed) !== undefined
  )
    throw new UserError(
      `${inputs.train[0]} describes the graph, so give splits, columns and directions there and not as flags.`,
    );
  const files: PlannedFile[][] = [];
  for (const plan of configuredPlans(
    parseSettings(graphConfigSchema, config, () => inputs.train[0]),
    options,
  )) {
    const path = isAbsolute(plan.path) ? plan.path : join(dirname(inputs.train[0] ?? '.'), plan.path);
    files.push(
      planned(await listSources({ train: [], val: [], test: [], [plan.split]: [path] }, options), plan, [
        path,
      ]),
    );
  }
  return files.flat();
}

const isTable = (source: string, file: PlannedFile): boolean =>
  (file.isNamed && source === file.path) || looksLikeTable(source);

/** What is known of the files before any is read. */
interface Overview {
  /** Why each of them is not read, by source. */
  readonly leftOut: ReadonlyMap<string, string>;
  readonly named: ReadonlyMap<string, Split>;
  readonly isAlone: boolean;
}

async function overviewOf(files: readonly PlannedFile[]): Promise<Overview> {
  const tables: { source: string; split: Split }[] = [];
  for await (const { source, file } of streamsOf(files))
    if (isTable(source, file)) tables.push({ source, split: file.split });
  const leftOut = otherTablesOf(tables.map(({ source }) => source));
  const training = tables.flatMap(({ source, split }) =>
    split === 'train' && !leftOut.has(source) ? source : [],
  );
  return { leftOut, named: heldOutByName(training), isAlone: tables.length === 1 };
}

/** What reading the files has shown. */
interface Findings {
  /** The files that were read in each way, or left out for each reason. */
  readonly readings: Map<string, string[]>;
  readonly firstRows: FirstRow[];
  rows: number;
}

function describeReadings({ readings }: Findings): string[] {
  return [...readings].map(([reading, sources]) => {
    const others = sources.length > MOST_FILES_NAMED ? ` and ${sources.length - MOST_FILES_NAMED} more` : '';
    return `${sources.slice(0, MOST_FILES_NAMED).join(', ')}${others}: ${reading}.`;
  });
}

async function* blocksIn(
  stream: InputStream<PlannedFile>,
  { leftOut, named, isAlone }: Overview,
  findings: Findings,
): AsyncGenerator<Chunk<EdgeBlock>, void, void> {
  const [{ source, file }, { readings, firstRows }] = [stream, findings];
  const entries: Entry<EdgeBlock>[] = [];
  const skip = (reason: SkipReason, detail: string, place = source): Entry<EdgeBlock> => ({
    skipped: { source: place, reason, detail },
  });
  function report(reading: string): void {
    if (!readings.get(reading)?.push(source)) readings.set(reading, [source]);
  }
  function leaveOut(detail: string): Chunk<EdgeBlock> {
    report(`left out, as ${detail}`);
    return { entries: [...entries, skip('ignored', detail)] };
  }
  if (!isTable(source, file))
    return yield { entries: [skip('ignored', 'its name is not that of a table; name it to have it read')] };
  await requireOneGraph(stream);
  if (leftOut.has(source)) return yield leaveOut(leftOut.get(source) as string);
  const split = (file.split === 'train' && named.get(source)) || file.split;
  let [good, ragged, firstProblem] = [0, 0, ''];
  const misread = (): UserError =>
    new UserError(
      `${firstProblem}, and ${ragged - 1} more rows do not fit. Check the file's separators, quotes and ids.`,
    );
  function onRagged(line: number, detail: string): void {
    firstProblem ||= `${source}, line ${line}: ${detail}`;
    if (++ragged > MOST_RAGGED_ROWS) throw misread();
    entries.push(skip('corrupt', detail, `${source}, line ${line}`));
  }
  let to: Destination | undefined;
  for await (const rows of edgeRows(stream, (head) => file.plan.locate(head, isAlone), onRagged)) {
    const { layout } = rows;
    const isFirst = !to;
    to ??= file.plan.destination(layout, source, split);
    if ('reason' in to) return yield leaveOut(to.detail);
    if (isFirst) report(describeLayout('featuresOf' in to ? { ...layout, format: 'mono' } : layout));
    if (isFirst && layout.mayHaveHeader && 'family' in to && rows.rows.length > 0) {
      const ends = [rows.rows[0][layout.row], rows.rows[0][layout.column]] as const;
      firstRows.push({
        origin: `${source}, line ${rows.lines[0]}`,
        ends: structuredClone(ends),
        family: to.family,
      });
    }
    entries.push({ row: { ...rows, source, to }, split });
    good += rows.rows.length;
    yield {
      entries: entries.splice(0),
      progress: { items: (findings.rows += rows.rows.length), bytes: stream.reached() },
    };
  }
  if (ragged > good) throw misread();
  if (good === 0) yield { entries: [skip('empty', 'it has no rows')] };
}

async function survey(
  files: readonly PlannedFile[],
  { config }: GraphChoices,
): Promise<Survey<EdgeBlock, GraphContext>> {
  const overview = await overviewOf(config ? [] : files);
  const findings: Findings = { readings: new Map(), firstRows: [], rows: 0 };
  return {
    context: {
      firstRows: findings.firstRows,
      hasNamedSplits: files.some(({ split }) => split !== 'train'),
      notes: () => [...describeReadings(findings), ...describeNamedSplits(overview.named)],
    },
    async *read() {
      for await (const stream of streamsOf(files)) yield* blocksIn(stream, overview, findings);
    },
  };
}

const edgeReader: Reader<EdgeBlock, GraphContext, ReadEdgesOptions> = async (inputs, options) => {
  checkChoices(options);
  const { minPairs, directed, columns, header, nodeTypes, config } = options;
  const listed = await planFiles(inputs, options);
  return {
    ...listingOf(inputs, listed),
    settings: { min_pairs: minPairs, directed, columns, header, node_types: nodeTypes, config },
    // Each family of relations has its own held-out inputs, or gives its share.
    hasVal: false,
    survey: () => survey(listed, options),
  };
};

/** The edges of SNAP's Decagon tables, triples, edge lists, or what a config describes. */
export function readEdges(inputs: readonly string[], options: ReadEdgesOptions = {}): Observable<NamedEdge> {
  return rowsOf(GRAPH, edgeReader, inputs, options);
}

export function convertGraph(options: ConvertGraphOptions): Observable<ConvertEvent> {
  return convert(GRAPH, edgeReader, options);
}
