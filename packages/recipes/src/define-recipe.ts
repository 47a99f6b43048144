// A whole recipe from a kind, a model and a batch. Settings, validation, evaluation and held-out checks follow.
import {
  type Batch,
  type Dataset,
  type Encoding,
  encodingOf,
  inputShapeOf,
  type Kind,
  randomFor,
  type ShardSet,
  type Split,
  UserError,
} from '@millrace/core';
import {
  aboutExamples,
  flatten,
  isTree,
  parseJson,
  sha256,
  type Tree,
  withSeededRandomAsync,
} from '@millrace/core/internal';
import { type EncodedExample, type Rows, rowsOf } from '@millrace/features';
import { requireSameImages, withDatesOf } from '@millrace/features/internal';
import { fromLayers, type LayersOptions, meanScores, type Model } from '@millrace/models';
import { encodingIn } from '@millrace/models/internal';
import type { LayersModel } from '@tensorflow/tfjs';
import { z } from 'zod';
import { RECIPE_NAMES } from './catalog.js';
import { tableKeying } from './held-out/table-keying.js';
import type { Network, Recipe, Sources } from './recipe.js';
import { stepsPerEpochOf, withWarmup } from './settings/auto.js';
import { AUTO } from './settings/layers.js';
import { commonSchema, type CommonSettings, listOf } from './settings/schema.js';

type RowOf<K> = K extends Kind<infer Row> ? Row : K extends 'table' | 'images' ? EncodedExample : Tree;

type SettingsOf<ModelTable, DataTable> = Omit<CommonSettings, 'model' | 'data'> & {
  readonly model: ModelTable;
  readonly data: DataTable;
};

/** What the weights keep of a table or of images, so that other rows are encoded as the training rows were. */
type InputsOf<K> = K extends 'table' | 'images'
  ? { readonly encoding: Extract<Encoding, { kind: K }>; readonly inputShape: number[] }
  : unknown;

export interface RecipeDefinition<K, Out extends object, ModelTable, DataTable> {
  readonly name: string;
  /** From `defineKind`, or a built-in kind's name. */
  readonly kind: K;
  /** With the keys of a config file. Each key under `model` and `data` becomes a setting of its default's type. */
  readonly defaults?: { readonly model?: ModelTable; readonly data?: DataTable } & Tree;
  readonly presets?: Readonly<Record<string, object>>;
  /** For filtering and augmenting. */
  readonly rows?: (
    rows: Rows<RowOf<K>>,
    context: SettingsOf<ModelTable, DataTable> & { readonly training: boolean },
  ) => Rows<RowOf<K>> | Promise<Rows<RowOf<K>>>;
  /** Gives plain arrays, not tensors: batches are made ahead of their steps. */
  readonly batch: (rows: RowOf<K>[], context: SettingsOf<ModelTable, DataTable> & InputsOf<K>) => Out;
  /** A network of layers, which needs `score`, or a `Model`. Its initial weights follow the setting `seed`. */
  readonly model: (
    context: SettingsOf<ModelTable, DataTable> & InputsOf<K>,
  ) => OwnModel<NoInfer<Out>> | Promise<OwnModel<NoInfer<Out>>>;
  readonly score?: LayersOptions<NoInfer<Out> & Batch>['score'];
}

type OwnModel<Out> = LayersModel | Omit<Model<Out & Batch>, 'name'>;

type Definition = RecipeDefinition<Kind | string, object, Tree, Tree>;

/** `network` is the network of layers, if the recipe made one. */
type OwnNetwork = Network & { readonly network?: LayersModel };

const DEFAULTS = {
  train: { batch_size: 32, val_steps: 200 },
  optimizer: { name: 'adamw', lr: 1e-3 },
  schedule: { name: 'cosine', warmup_steps: AUTO },
};
const EPOCHS = 10;

function schemaLike(value: unknown, key: string): z.ZodType {
  if (isTree(value))
    return z
      .strictObject(
        Object.fromEntries(
          Object.entries(value).map(([name, inner]) => [name, schemaLike(inner, `${key}.${name}`)]),
        ),
      )
      .prefault({});
  if (Array.isArray(value) && value.length > 0) return listOf(schemaLike(value[0], key), 0, 1000);
  if (typeof value === 'number') return z.number();
  if (typeof value === 'boolean') return z.boolean();
  // In a layer these two words would take the setting away.
  if (typeof value === 'string' && value !== AUTO && value !== 'none') return z.string();
  throw new UserError(
    `${key} cannot have the default ${JSON.stringify(value)}. Give a number, true or false, text other than auto and none, or a list of some.`,
  );
}

function problemWith({ name, kind, model, batch }: Partial<Definition>): string | undefined {
  if (!/^[a-z][\w-]*$/i.test(name ?? '')) return 'its name must be a word, such as "churn"';
  if (RECIPE_NAMES.includes(name ?? '')) return 'a built-in model has that name';
  if (!(typeof kind === 'string' ? kind : kind?.name))
    return 'it needs a `kind`: one from defineKind, or a name such as "table"';
  return typeof model === 'function' && typeof batch === 'function'
    ? undefined
    : 'it needs the functions `model` and `batch`';
}

const isEncoded = (kind: Kind | string): boolean => kind === 'table' || kind === 'images';

const inputsOf = (encoding?: Encoding): object =>
  encoding ? { encoding, inputShape: [...inputShapeOf(encoding)] } : {};

/** It covers the recipe's own functions, and not those that they call. */
const codeOf = ({ rows, batch, model, score, defaults }: Definition): string =>
  sha256([rows, batch, model, score, JSON.stringify(defaults)].join().replace(/\s/g, '')).slice(0, 12);

async function create(
  definition: Definition,
  settings: CommonSettings,
  sources: Sources,
): Promise<OwnNetwork> {
  const { name, kind, score } = definition;
  const { weights, purpose, log } = sources;
  const code = codeOf(definition);
  if (purpose === 'use' && weights && (weights.state.metadata?.code ?? code) !== code)
    log.warn(`The code of the recipe ${name} has changed since ${weights.path} was trained.`);
  let encoding: Encoding | undefined;
  if (isEncoded(kind))
    encoding = weights ? encodingIn(weights.state, weights.path) : encodingOf(await sources.shards());
  const made = await withSeededRandomAsync(randomFor(settings.seed, 'initial'), () =>
    definition.model({ ...settings, ...inputsOf(encoding) }),
  );
  let model: Omit<Model, 'name'> & Partial<Network>;
  if ('parameters' in made) model = made;
  else if (score) model = fromLayers(made, { name, score });
  else throw new UserError(`The recipe "${name}" makes a network of layers, and so needs a \`score\`.`);
  const recipe = JSON.stringify({ name, model: settings.model, data: settings.data });
  return Object.assign(model, {
    name,
    metadata: { ...model.metadata, recipe, code, ...(encoding && { encoding: JSON.stringify(encoding) }) },
    dispose: model.dispose?.bind(model) ?? (() => model.parameters.forEach((variable) => variable.dispose())),
  });
}

/** The same rows, scaled and one-hot encoded as the network's training rows were. */
function encodedAs(shards: ShardSet, encoding?: Encoding): ShardSet {
  if (!encoding) return shards;
  const about = aboutExamples(shards);
  const hasClasses = encoding.classes.length > 0;
  if (hasClasses !== about.encoding.classes.length > 0)
    throw new UserError(
      `${shards.folder} has another type of label than the weights. Convert it ${hasClasses ? 'without' : 'with'} --numeric-label.`,
    );
  if (encoding.kind === 'images') requireSameImages(shards.folder, about.encoding, encoding);
  return {
    ...shards,
    manifest: { ...shards.manifest, about: { ...about, encoding: withDatesOf(about.encoding, encoding) } },
  };
}

export function defineRecipe<
  const K extends Pick<Kind, 'name' | 'columns'> | string,
  Out extends object,
  ModelTable extends Tree = Tree,
  DataTable extends Tree = Tree,
>(given: RecipeDefinition<K, Out, ModelTable, DataTable>): Recipe<OwnNetwork> {
  const definition = given as unknown as Definition;
  const problem = problemWith(definition);
  if (problem) throw new UserError(`The recipe "${definition.name}" cannot be defined: ${problem}.`);
  const { name, kind, defaults = {}, presets = {} } = definition;
  const ownKind = typeof kind === 'string' ? undefined : kind;
  const merged = Object.fromEntries([...flatten(DEFAULTS), ...flatten(defaults)]);
  // A length that is given later replaces the recipe's, in steps or in epochs, so that has to be `auto`.
  const { 'train.steps': steps, 'train.epochs': epochs = steps === undefined ? EPOCHS : undefined } = merged;

  async function datasetOf(
    network: Network,
    shards: ShardSet,
    split: Split | 'all',
    settings: CommonSettings,
    training = false,
  ): Promise<Dataset> {
    const encoding = isEncoded(kind) ? encodingIn(network, name) : undefined;
    const all = rowsOf(encodedAs(shards, encoding), split as Split, ownKind) as Rows<Tree>;
    const rows = (await definition.rows?.(all, { ...settings, training })) ?? all;
    if (rows.count === 0)
      throw new UserError(`${shards.folder} has no rows for ${name} in the split ${split}.`);
    const context = { ...settings, ...inputsOf(encoding) };
    return rows.batch(settings.train.batch_size, (some) => definition.batch(some, context));
  }

  return {
    name,
    kinds: [ownKind?.name ?? (kind as string)],
    ownKind,
    unit: 'rows',
    schema: commonSchema.extend({
      model: schemaLike(defaults.model ?? {}, 'model') as z.ZodType<Tree>,
      data: schemaLike(defaults.data ?? {}, 'data') as z.ZodType<Tree>,
    }),
    defaults: { ...merged, 'train.steps': AUTO, 'train.epochs': AUTO },
    presets,
    exports: {},
    keying: kind === 'table' ? tableKeying : undefined,

    recognise(_, metadata) {
      const stored = parseJson(metadata.recipe ?? '');
      return isTree(stored) && stored.name === name && isTree(stored.model) ? stored.model : undefined;
    },

    dataSettingsIn(metadata) {
      const stored = parseJson(metadata.recipe ?? '');
      const known = flatten(defaults.data ?? {});
      const all = isTree(stored) && isTree(stored.data) ? [...flatten(stored.data)] : [];
      return Object.fromEntries(
        all.flatMap(([key, value]) => (known.has(key) ? [[`data.${key}`, value]] : [])),
      );
    },

    create: (settings, sources) => create(definition, settings, sources),

    async prepare(network, shards, settings, isAuto) {
      const data = await datasetOf(network, shards, 'train', settings, true);
      const length = isAuto('train.steps') && isAuto('train.epochs') ? { steps, epochs } : {};
      const train = { ...settings.train, ...length } as CommonSettings['train'];
      return {
        settings: withWarmup({ ...settings, train }, stepsPerEpochOf(settings, data.batchesPerEpoch), isAuto),
        data,
        validate: await datasetOf(network, shards, 'val', settings),
      };
    },

    async evaluate(network, shards, split, { settings, signal }) {
      const scores = await meanScores(network, await datasetOf(network, shards, split, settings), signal);
      return { metrics: { ...scores, loss: scores.loss }, charts: [] };
    },
  };
}
