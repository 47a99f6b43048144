// facefusion-labs' config.ini, of the first converter or of CrossFace. A blank value leaves our default.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '@millrace/core';
import { flatten, isTree, keysOf, refuseSlips, type Side, SIDES, type Tree } from '@millrace/core/internal';
import type { EmbedderOptions } from '@millrace/ingest';
import {
  EMBEDDER_KEYS,
  isPyTorchName,
  needsOnnx,
  onnxNameOf,
  parseEmbedderOptions,
} from '@millrace/ingest/internal';
import { DEFAULT_EMBEDDING } from '@millrace/models/internal';
import { tensorBoard } from '@millrace/train';
import type { SeriesPlace } from '@millrace/train/internal';
import { z } from 'zod';
import type { OriginalConfig } from '../recipe.js';
import { Layers } from '../settings/layers.js';
import { EMBEDDING_PRESETS } from './settings.js';

const text = z.coerce.string().optional();
const rate = { learning_rate: z.number().min(0).optional() };
const logger = { logger_path: text, logger_name: text };
const table = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodPrefault<z.ZodObject<Shape>> =>
  z.object(shape).prefault({} as never);

/** Besides the original's paths, [training.model] takes each embedder's preprocessing, such as source_scaling. */
const modelKey = (side: Side, key: string): string => `${side}_${key === 'model' ? 'path' : key}`;
const modelKeys = SIDES.flatMap((side) => EMBEDDER_KEYS.map((key) => modelKey(side, key)));

/** Lightning's names. There is no float16 here, so asking for it asks for bf16 where that is faster. */
const PRECISIONS: Record<string, string> = Object.fromEntries(
  Object.entries({
    float32: ['32', '32-true', '64', '64-true'],
    bf16: ['bf16', 'bf16-mixed', 'bf16-true'],
    auto: ['16', '16-mixed', '16-true', 'transformer-engine', 'transformer-engine-float16'],
  }).flatMap(([ours, theirs]) => theirs.map((name) => [name, ours])),
);

const configSchema = z.object({
  training: table({
    dataset: table({ file_pattern: text }),
    loader: table({ batch_size: z.int().min(1).optional(), split_ratio: z.number().gt(0).lt(1).optional() }),
    model: table(Object.fromEntries(modelKeys.map((key) => [key, text]))),
    trainer: table({
      ...rate,
      ...logger,
      precision: z.coerce
        .string()
        .pipe(z.enum(Object.keys(PRECISIONS)))
        .optional(),
      max_epochs: z
        .int()
        .refine((epochs) => epochs > 0 || epochs === -1, 'expected at least 1, or -1 for no limit')
        .optional(),
    }),
    optimizer: table(rate),
    logger: table(logger),
    output: table({ directory_path: text, resume_path: text }),
  }),
});

const SECTIONS = ['dataset', 'loader', 'model', 'trainer', 'output'];

function ignoredKeys(given: ReadonlyMap<string, unknown>, path: string): string[] {
  const known = keysOf(configSchema);
  const ignored = [...given.keys()].filter((key) => !known.includes(key));
  refuseSlips(given, ignored, known, path);
  return [...new Set(ignored.map((key) => (key.startsWith('exporting.') ? '[exporting]' : key)))];
}

/** An ONNX file beside a TorchScript one stands in for it, so that one config serves both tools. */
const runnable = (model: string): string | undefined =>
  !isPyTorchName(model) ? model : existsSync(onnxNameOf(model)) ? onnxNameOf(model) : undefined;

function embeddersOf(
  section: Record<string, string | undefined>,
  path: string,
): Record<Side, EmbedderOptions> {
  const named = SIDES.map((side) => {
    const nameOf = (key: string): string => `${path}: training.model.${modelKey(side, key)}`;
    if (section[modelKey(side, 'model')] === undefined)
      throw new UserError(
        `${nameOf('model')} is blank. Name an ONNX embedder, or give converted pairs with --data.`,
      );
    return parseEmbedderOptions(
      Object.fromEntries(EMBEDDER_KEYS.map((key) => [key, section[modelKey(side, key)]])),
      nameOf,
    );
  });
  const lacking = named.filter(({ model }) => !runnable(model)).map(({ model }) => needsOnnx(model));
  if (lacking.length > 0)
    throw new UserError(`${path}: ${lacking.join(' ')} Then run this again: the config can stay as it is.`);
  const [source, target] = named.map((options) => ({
    ...options,
    model: runnable(options.model) ?? options.model,
  }));
  return { source, target };
}

const ORIGINAL_TAGS: Record<string, string> = {
  'train/loss': 'training_loss',
  'val/validation_score': 'validation_score',
};
const originalSeries = (side: string, metric: string): SeriesPlace => ({
  tag: ORIGINAL_TAGS[`${side}/${metric}`] ?? `${side}/${metric}`,
});

export function readConverterConfig(tree: Tree, path: string): OriginalConfig | undefined {
  const sections = tree.training;
  if (!isTree(sections) || !SECTIONS.some((name) => name in sections)) return undefined;
  const filled = new Map([...flatten(tree)].filter(([, value]) => value !== null && value !== ''));
  const { training } = new Layers({}, [], [{ origin: path, settings: Object.fromEntries(filled) }]).parse(
    configSchema,
  );
  const { dataset, loader, model, trainer, optimizer, logger, output } = training;
  const isCrossFace = 'optimizer' in sections || 'logger' in sections;
  const preset = EMBEDDING_PRESETS[isCrossFace ? 'crossface' : 'plain'];
  const { logger_path, logger_name = '' } = { ...trainer, ...logger };
  const { directory_path: folder, resume_path } = output;
  const length = trainer.max_epochs === -1 ? { steps: null } : { epochs: trainer.max_epochs };
  const torchScript = SIDES.map((side) => modelKey(side, 'model')).filter(
    (key) => !runnable(model[key] ?? ''),
  );
  return {
    defaults: {
      model: { dropout: DEFAULT_EMBEDDING.dropout },
      data: { jitter: 1 },
      train: {
        ...preset.train,
        keep_best: isCrossFace ? 5 : 3,
        precision: trainer.precision && PRECISIONS[trainer.precision],
      },
      optimizer: { ...preset.optimizer, name: isCrossFace ? 'adamw' : 'adam' },
    },
    settings: {
      model: preset.model,
      train: { batch_size: loader.batch_size, ...length },
      optimizer: { lr: optimizer.learning_rate ?? trainer.learning_rate },
    },
    ignored: [
      ...ignoredKeys(filled, path),
      ...torchScript.map(
        (key) => `training.model.${key} (TorchScript: torch.onnx.export makes an ONNX embedder of it)`,
      ),
    ],
    run: folder && join(folder, 'run'),
    init: resume_path && existsSync(resume_path) ? resume_path : undefined,
    data: {
      shards: join(folder ?? 'data', 'pairs'),
      inputs({ data }) {
        const embedders = embeddersOf(model, path);
        if (dataset.file_pattern === undefined)
          throw new UserError(
            `${path}: training.dataset.file_pattern is blank, so there are no images to train on.`,
          );
        const valShare = 1 - (loader.split_ratio ?? 0.95);
        return { inputs: [dataset.file_pattern], embedders, valShare, jitter: data.jitter };
      },
    },
    attach: () => ({
      tensorBoard:
        logger_path === undefined
          ? undefined
          : tensorBoard(join(logger_path, logger_name), { placeOf: originalSeries }),
    }),
  };
}
