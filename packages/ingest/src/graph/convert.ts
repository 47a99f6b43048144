// Edge tables to a graph's shards: read every file, assemble and split the graph, and write it.
import { dirname, isAbsolute, join, normalize } from 'node:path';
import { fromPull, type Graph, type Split, UserError } from '@millrace/core';
import {
  encodeGraphAsset,
  GRAPH_ASSET,
  joinEdges,
  linksToArrow,
  parseSettings,
  sliceLinks,
  SPLITS,
} from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { describeNamedSplits, heldOutByName } from '../conversion/named-splits.js';
import {
  type ConvertEvent,
  type ConvertOptions,
  DEFAULT_VAL_SHARE,
  inputsOf,
} from '../conversion/request.js';
import { listSources, type SourceFile } from '../conversion/sources.js';
import { type ShardWriter, writeShardSet } from '../conversion/shard-writer.js';
import { type InputStream, streamsOf } from '../inputs/streams.js';
import { assemble } from './assemble.js';
import { Collector } from './collector.js';
import { type GraphConfig, graphConfigSchema } from './config.js';
import { otherTablesOf, requireOneGraph } from './data-sets.js';
import { edgeRows } from './edge-rows.js';
import { type FirstRow, requireEdges } from './first-rows.js';
import { checkChoices, describeLayout, type LayoutChoices } from './layouts.js';
import {
  configuredPlans,
  type Destination,
  type FilePlan,
  looksLikeTable,
  type Recognition,
  recognisingPlan,
} from './plans.js';

const DEFAULT_TEST_SHARE = 0.1;
const [FILE_ROWS, GROUP_ROWS] = [2 ** 21, 2 ** 18];
/** A file with more bad rows than this, or with more bad than good ones, has been misread. */
const MOST_RAGGED_ROWS = 1000;
const MOST_FILES_NAMED = 4;

export interface ConvertGraphOptions extends ConvertOptions, Recognition, LayoutChoices {
  /** The share of each relation's pairs that is set aside for testing. */
  readonly testShare?: number;
  /** In place of recognising the files. The one input is then the config's path, which its own paths start from. */
  readonly config?: GraphConfig;
}

type PlannedFile = SourceFile & { readonly plan: FilePlan; readonly isNamed: boolean };

async function planFiles(options: ConvertGraphOptions): Promise<PlannedFile[]> {
  const { inputs, config } = options;
  const planned = (files: SourceFile[], plan: FilePlan, names: readonly string[]): PlannedFile[] => {
    const named = new Set(names.map(normalize));
    return files.map((file) => ({ ...file, plan, isNamed: named.has(file.path) }));
  };
  if (!config) {
    const given = inputsOf(options);
    return planned(await listSources(given, options), recognisingPlan(options), Object.values(given).flat());
  }
  if (
    options.val ??
    options.test ??
    options.columns ??
    options.nodeTypes ??
    (options.header ?? options.directed) !== undefined
  )
    throw new UserError(
      `${inputs[0]} describes the graph, so give splits, columns and directions there and not as flags.`,
    );
  const files: PlannedFile[][] = [];
  for (const plan of configuredPlans(
    parseSettings(graphConfigSchema, config, () => inputs[0]),
    options,
  )) {
    const path = isAbsolute(plan.path) ? plan.path : join(dirname(inputs[0] ?? '.'), plan.path);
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

type Progress = AsyncGenerator<{ items: number; bytes: number }>;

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
}

function describeReadings({ readings }: Findings): string[] {
  return [...readings].map(([reading, sources]) => {
    const others = sources.length > MOST_FILES_NAMED ? ` and ${sources.length - MOST_FILES_NAMED} more` : '';
    return `${sources.slice(0, MOST_FILES_NAMED).join(', ')}${others}: ${reading}.`;
  });
}

async function* collect(
  stream: InputStream<PlannedFile>,
  collector: Collector,
  writer: ShardWriter,
  { leftOut, named, isAlone }: Overview,
  { readings, firstRows }: Findings,
): Progress {
  const { source, file } = stream;
  function report(reading: string): void {
    if (!readings.get(reading)?.push(source)) readings.set(reading, [source]);
  }
  function leaveOut(detail: string): void {
    report(`left out, as ${detail}`);
    writer.skip({ source, reason: 'ignored', detail });
  }
  if (!isTable(source, file))
    return writer.skip({
      source,
      reason: 'ignored',
      detail: 'its name is not that of a table; name it to have it read',
    });
  await requireOneGraph(stream);
  if (leftOut.has(source)) return leaveOut(leftOut.get(source) as string);
  const split = (file.split === 'train' && named.get(source)) || file.split;
  let [good, ragged, firstProblem] = [0, 0, ''];
  const misread = (): UserError =>
    new UserError(
      `${firstProblem}, and ${ragged - 1} more rows do not fit. Check the file's separators, quotes and ids.`,
    );
  function onRagged(line: number, detail: string): void {
    firstProblem ||= `${source}, line ${line}: ${detail}`;
    if (++ragged > MOST_RAGGED_ROWS) throw misread();
    writer.skip({ source: `${source}, line ${line}`, reason: 'corrupt', detail });
  }
  let to: Destination | undefined;
  for await (const rows of edgeRows(stream, (head) => file.plan.locate(head, isAlone), onRagged)) {
    const { layout } = rows;
    const isFirst = !to;
    to ??= file.plan.destination(layout, source, split);
    if ('reason' in to) return leaveOut(to.detail);
    if (isFirst) report(describeLayout('featuresOf' in to ? { ...layout, format: 'mono' } : layout));
    if (isFirst && layout.mayHaveHeader && 'family' in to && rows.rows.length > 0) {
      const ends = [rows.rows[0][layout.row], rows.rows[0][layout.column]] as const;
      firstRows.push({
        origin: `${source}, line ${rows.lines[0]}`,
        ends: structuredClone(ends),
        family: to.family,
      });
    }
    if ('featuresOf' in to) collector.addFeatures(source, rows, to.featuresOf);
    else collector.addEdges(source, rows, to);
    good += rows.rows.length;
    yield { items: collector.rows, bytes: stream.reached() };
  }
  if (ragged > good) throw misread();
  if (good === 0) writer.skip({ source, reason: 'empty', detail: 'it has no rows' });
}

async function write(graph: Graph, writer: ShardWriter, notes: readonly string[]): Promise<void> {
  const relationsOf = (index: number): number =>
    graph.relations.filter(({ family }) => family === index).length;
  const sizes = graph.families.map(({ name, symmetric, rowType, columnType }, index) => {
    const ends = [...new Set([rowType, columnType])].map(
      (type) => `${graph.types[type].ids.length} of type ${graph.types[type].name}`,
    );
    return `${name}: ${symmetric ? 'undirected' : 'directed'}; relations: ${relationsOf(index)}; nodes: ${ends.join(' and ')}.`;
  });
  writer.about = {
    notes: [...sizes, ...notes],
    nodes: Object.fromEntries(graph.types.map(({ name, ids }) => [name, ids.length])),
    relations: Object.fromEntries(graph.families.map(({ name }, index) => [name, relationsOf(index)])),
  };
  await writer.asset(GRAPH_ASSET, encodeGraphAsset(graph));
  for (const split of SPLITS) {
    const links = joinEdges([...graph.edges[split].entries()]);
    for (let at = 0; at < links.rows.length; at += FILE_ROWS) {
      const part = sliceLinks(links, at, at + FILE_ROWS);
      const content = [part.relations, part.rows, part.columns];
      await writer.write(split, { batches: [linksToArrow(part)], content, groupRows: GROUP_ROWS });
    }
  }
}

/** Converts SNAP's Decagon tables, triples, edge lists, or what a config describes. */
export function convertGraph(options: ConvertGraphOptions): Observable<ConvertEvent> {
  return fromPull(async function* () {
    const {
      seed = 0,
      valShare = DEFAULT_VAL_SHARE,
      testShare = DEFAULT_TEST_SHARE,
      minPairs,
      directed,
      config,
    } = options;
    checkChoices(options);
    if (!(valShare >= 0 && testShare >= 0 && valShare + testShare < 1))
      throw new UserError(
        `Shares of ${valShare} for validation and ${testShare} for testing leave nothing to train on.`,
      );
    const files = await planFiles(options);
    const settings = {
      seed,
      val_share: valShare,
      test_share: testShare,
      min_pairs: minPairs,
      directed,
      columns: options.columns,
      header: options.header,
      node_types: options.nodeTypes,
      config,
    };
    yield* writeShardSet({ kind: 'graph', options, files, settings }, async function* (writer) {
      const collector = new Collector();
      const overview = await overviewOf(config ? [] : files);
      const findings: Findings = { readings: new Map(), firstRows: [] };
      for await (const stream of streamsOf(files))
        yield* collect(stream, collector, writer, overview, findings);
      requireEdges(findings.firstRows, collector);
      const notes = [...describeReadings(findings), ...describeNamedSplits(overview.named)];
      const graph = assemble(collector, {
        seed,
        shares: { val: valShare, test: testShare },
        hasNamedSplits: files.some(({ split }) => split !== 'train'),
        skip: (skipped) => writer.skip(skipped),
        note: (note) => notes.push(note),
      });
      await write(graph, writer, notes);
    });
  });
}
