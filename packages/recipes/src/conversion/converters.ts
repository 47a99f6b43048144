// Each built-in kind's conversion and simulated sample, by the options that are the command's flags.
import { existsSync } from 'node:fs';
import { type Kind, UserError } from '@millrace/core';
import { type Side, SIDES } from '@millrace/core/internal';
import {
  type ConvertEvent,
  convertGames,
  convertGraph,
  type ConvertGraphOptions,
  convertImages,
  type ConvertImagesOptions,
  type ConvertOptions,
  convertPairs,
  type ConvertPairsOptions,
  convertRows,
  convertTable,
  convertTokens,
  type EmbedderOptions,
  type GraphConfig,
  SAMPLE_LABEL,
  sampleGames,
  sampleGraph,
  sampleImages,
  type SampleOptions,
  samplePairs,
  sampleStories,
  sampleTable,
} from '@millrace/ingest';
import { EMBEDDER_KEYS, parseEmbedderOptions } from '@millrace/ingest/internal';
import { defer, type Observable, switchMap } from 'rxjs';

export interface Converter {
  readonly name: string;
  /** A request may have the kind's own options too. */
  convert(request: ConvertOptions): Observable<ConvertEvent>;
  readonly sample?: Simulator;
}

export interface Simulator {
  /** The size of the built-in sample. */
  readonly count: number;
  /** What that counts. */
  readonly unit: string;
  /** The kind's own options for converting it. */
  readonly options?: object;
  /** Emits how many are written so far. */
  write(request: SampleOptions): Observable<number>;
}

type GraphRequest = ConvertGraphOptions & { readonly undirected?: boolean };

async function graphOptions({ undirected, ...request }: GraphRequest): Promise<ConvertGraphOptions> {
  if (undirected && request.directed) throw new UserError('Give --directed or --undirected, not both.');
  if (request.test && request.testShare !== undefined)
    throw new UserError('Give --test or --test-share, not both.');
  const path = request.inputs.find((input) => /\.(toml|ya?ml|json)$/i.test(input));
  if (path !== undefined && request.inputs.length > 1)
    throw new UserError(`${path} is a config, which names the graph's files itself. Give it alone.`);
  const { readConfigFile } = await import('../settings/config-file.js');
  const config = path === undefined ? undefined : ((await readConfigFile(path)) as GraphConfig);
  return { ...request, config, directed: undirected ? false : request.directed };
}

type PairsRequest = ConvertPairsOptions & { readonly [Key in `${Side}Column`]?: string };

function embedderFlagsOf(request: ConvertOptions, prefix: string): (readonly [string, unknown])[] {
  const flags = new Map<string, unknown>(Object.entries(request));
  return EMBEDDER_KEYS.map(
    (key) => [key, flags.get(prefix + key[0].toUpperCase() + key.slice(1))] as const,
  ).filter(([, value]) => value !== undefined);
}

function embedderOf(request: ConvertOptions, side: Side): EmbedderOptions | undefined {
  const given = embedderFlagsOf(request, side);
  if (given.length === 0) return undefined;
  if (!(`${side}Model` in request)) throw new UserError(`--${side}-${given[0][0]} needs --${side}-model.`);
  return parseEmbedderOptions(Object.fromEntries(given), (key) => `--${side}-${key}`);
}

function pairsOptions(request: PairsRequest): ConvertPairsOptions {
  const [source, target] = SIDES.map((side) => embedderOf(request, side));
  if (!source !== !target)
    throw new UserError(`Images need two embedders: give --${source ? 'target' : 'source'}-model too.`);
  return {
    embedders: source && target && { source, target },
    columns: { source: request.sourceColumn, target: request.targetColumn },
    ...request,
  };
}

type ImagesRequest = Omit<ConvertImagesOptions, 'backbone'> & {
  readonly backbone?: string | ConvertImagesOptions['backbone'];
};

function imagesOptions({ backbone, ...request }: ImagesRequest): ConvertImagesOptions {
  if (typeof backbone === 'object') return { ...request, backbone };
  const given = embedderFlagsOf(request, 'backbone');
  if (backbone === undefined) {
    if (given.length > 0) throw new UserError(`--backbone-${given[0][0]} needs --backbone.`);
    return request;
  }
  const options = { ...Object.fromEntries(given), model: backbone };
  return { ...request, backbone: parseEmbedderOptions(options, (key) => `--backbone-${key}`) };
}

type TokensRequest = Parameters<typeof convertTokens>[0];

/** `--tokenizer` may name weights, which `ingest` cannot open. */
async function tokensOptions(request: TokensRequest): Promise<TokensRequest> {
  const { tokenizer: name } = request;
  if (typeof name !== 'string' || ['bpe', 'bytes', 'characters'].includes(name) || !existsSync(name))
    return request;
  const { tokenizerOfWeights } = await import('../llama/stored-tokenizer.js');
  return { ...request, tokenizer: (await tokenizerOfWeights(name)) ?? name };
}

export const ownConverter = (kind: Kind): Converter => ({
  name: kind.name,
  convert: (request) => convertRows(kind, request),
});

export const CONVERTERS: readonly Converter[] = [
  { name: 'games', convert: convertGames, sample: { count: 4000, unit: 'games', write: sampleGames } },
  {
    name: 'tokens',
    convert: (request) => defer(() => tokensOptions(request)).pipe(switchMap(convertTokens)),
    sample: { count: 600, unit: 'stories', write: sampleStories },
  },
  {
    name: 'graph',
    convert: (request) => defer(() => graphOptions(request)).pipe(switchMap(convertGraph)),
    sample: { count: 8000, unit: 'edges', write: sampleGraph },
  },
  {
    name: 'pairs',
    convert: (request) => convertPairs(pairsOptions(request)),
    sample: {
      count: 1000,
      unit: 'pairs',
      write: (request: SampleOptions & { vectorWidth?: number }) =>
        samplePairs({ ...request, width: request.vectorWidth }),
    },
  },
  {
    name: 'table',
    convert: convertTable,
    sample: { count: 2000, unit: 'rows', options: { label: SAMPLE_LABEL }, write: sampleTable },
  },
  {
    name: 'images',
    convert: (request) => convertImages(imagesOptions(request)),
    sample: { count: 800, unit: 'images', write: sampleImages },
  },
];
