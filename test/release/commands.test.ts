// The names that a script or a config file can hold: commands, flags, Nx targets, presets, formats and settings.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '#support/command';
import { recipeNamed } from '@millrace/recipes/runs';
import { test } from 'vitest';
import { z } from 'zod';
import { KINDS, MODELS } from '../../packages/cli/src/catalog.js';
import { createProgram } from '../../packages/cli/src/program.js';
import { expectPromisesKept } from './promises.js';

const entries = await Promise.all(MODELS.map(async ({ name }) => [name, await recipeNamed(name)]));

function usageOf(command) {
  const withChoices = (line, choices = []) => [line, ...choices.map((choice) => `${line} = ${choice}`)];
  return [
    ...command.registeredArguments.flatMap((argument, index) => {
      const name = argument.name() + (argument.variadic ? '...' : '');
      return withChoices(
        `${index + 1}: ${argument.required ? `<${name}>` : `[${name}]`}`,
        argument.argChoices,
      );
    }),
    ...command.options.flatMap(({ flags, mandatory, argChoices }) =>
      withChoices(mandatory ? `${flags} (required)` : flags, argChoices),
    ),
  ].map((line) => `${command.name()} ${line}`);
}

function targetsOf(name) {
  const { nx } = JSON.parse(readFileSync(join(ROOT, 'packages', name, 'package.json'), 'utf8'));
  return Object.keys(nx.targets).map((target) => `nx run ${name}:${target}`);
}

test('the commands and flags are those promised', () => {
  const program = createProgram();
  expectPromisesKept('commands', [
    ...[program, ...program.commands].flatMap(usageOf),
    ...KINDS.map(({ name }) => `convert ${name}`),
    ...entries.flatMap(([name, { presets, exports }]) => [
      `train ${name}`,
      ...Object.keys(presets).map((preset) => `train ${name} --preset ${preset}`),
      ...Object.keys(exports).map((format) => `export (${name}) --format ${format}`),
    ]),
    ...['ingest', 'train', 'eval', 'cli'].flatMap(targetsOf),
  ]);
});

/** A line for each thing that a key takes, so that it may come to take more. */
function keysOf(schema, path) {
  const { anyOf, properties, additionalProperties, items, prefixItems } = schema;
  const under = (key) => (path ? `${path}.${key}` : key);
  if (anyOf) return anyOf.flatMap((one) => keysOf(one, path));
  if (properties) return Object.entries(properties).flatMap(([key, one]) => keysOf(one, under(key)));
  if (additionalProperties) return keysOf(additionalProperties, under('*'));
  if (items || prefixItems) return keysOf(items || prefixItems[0], `${path}[]`);
  return (schema.enum?.map((value) => JSON.stringify(value)) ?? [schema.type ?? 'any']).map(
    (one) => `${path}: ${one}`,
  );
}

test('the settings are those promised', () => {
  const byModel = entries.map(([name, { schema }]) => ({
    name,
    keys: keysOf(z.toJSONSchema(schema, { unrepresentable: 'any' })),
  }));
  const shared = byModel[0].keys.filter((key) => byModel.every(({ keys }) => keys.includes(key)));
  expectPromisesKept('settings', [
    ...shared.map((key) => `(all) ${key}`),
    ...byModel.flatMap(({ name, keys }) =>
      keys.filter((key) => !shared.includes(key)).map((key) => `(${name}) ${key}`),
    ),
  ]);
});
