// The manual and --help, held against the program: commands, flags, settings and links.
// test/docs runs the manual's blocks. This is quicker, and also reaches the commands that cannot run there.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '#support/command.js';
import { argumentsOfTarget, PAGES, proseOf, read, shellLinesOf } from '#support/manual.js';
import { keysOf } from '@millrace/core/internal';
import { recipeNamed } from '@millrace/recipes/runs';
import { describe, expect, test } from 'vitest';
import { KINDS, MODELS } from '../../packages/cli/dist/catalog.js';
import { MODULE } from '../../packages/cli/dist/flag-values.js';
import { refuseOthersFlags } from '../../packages/cli/dist/own-flags.js';
import { createProgram } from '../../packages/cli/dist/program.js';
import { chosenLayers } from '../../packages/recipes/dist/settings/gather.js';
import { Layers } from '../../packages/recipes/dist/settings/layers.js';

const found = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

const ENTRIES = await Promise.all(MODELS.map(({ name }) => recipeNamed(name)));
const SETTINGS = new Set(ENTRIES.flatMap(({ schema }) => keysOf(schema)));
const program = createProgram();

const spansOf = (prose) => found(prose, /`([^`]+)`/g).map((span) => span.replace(/\s+/g, ' '));

/** What `millrace` is given by a line that starts it or an Nx target. */
function argumentsOf(line) {
  const [, isNx, rest] = /(?:^|\s)(?:millrace|(nx run))\s+(.*?)(?:\s+#.*)?$/.exec(line) ?? [];
  const words = rest?.match(/'[^']*'|\S+/g).map((word) => word.replace(/^'(.*)'$/, '$1'));
  return isNx ? argumentsOfTarget(words.with(0, words[0].replace('MODEL', MODELS[0].name))) : words;
}

async function checkSettings(entry, { preset, set }) {
  const { layers } = await chosenLayers(entry, { preset, set, config: false });
  new Layers(entry.defaults, [], layers).parse(entry.schema);
}

/** All that can be checked without the files that it names. */
async function checkCommand(args) {
  const parser = createProgram();
  for (const command of parser.commands) {
    command.action(async () => {
      const [name, [first], flags] = [command.name(), command.args, command.opts()];
      if (['convert', 'sample'].includes(name) && /^\w+$/.test(first ?? '-'))
        refuseOthersFlags(command, KINDS.find((kind) => kind.name === first).name);
      // What a user's module takes is for it to say.
      if (name === 'train' && MODULE.test(first)) return;
      const entries = name === 'train' ? [await recipeNamed(first)] : ENTRIES;
      await Promise.any(entries.map((entry) => checkSettings(entry, flags)));
      const formats = ['safetensors', ...entries.flatMap(({ exports }) => Object.keys(exports))];
      if (name === 'export') expect(formats).toContain(flags.format);
    });
  }
  if (!args.includes('--help'))
    await expect(parser.parseAsync(args, { from: 'user' }), args.join(' ')).resolves.toBe(parser);
}

function checkMention([name, ...words]) {
  const command = [program, ...program.commands].find((known) => known.name() === name);
  expect(command ?? (name === '--help' || undefined), `millrace ${name}`).toBeDefined();
  for (const flag of words.filter((word) => /^--(?!help$)./.test(word)))
    expect(
      command.options.map(({ long }) => long),
      `millrace ${name}`,
    ).toContain(flag);
}

test.each([program, ...program.commands].map((command) => [command.name(), command]))(
  'the help of %s has examples that it accepts',
  async (_, command) => {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const examples = found(help.split('Examples:')[1], /^ {2}(millrace .*)$/gm);
    expect(examples.length).toBeGreaterThan(0);
    for (const example of examples) await checkCommand(argumentsOf(example));
  },
);

test.each([
  'millrace train gpr',
  'millrace train grp --preset tiny',
  'millrace predict run --set model.size=3',
  'millrace export run --format tflite --out x',
])('the check refuses %s', (line) => expect(checkCommand(argumentsOf(line))).rejects.toThrow());

describe.each(PAGES)('%s', (page) => {
  const spans = spansOf(proseOf(page));

  test('has commands that the program accepts', async () => {
    for (const args of shellLinesOf(page).map(argumentsOf).filter(Boolean)) await checkCommand(args);
    for (const span of spans.filter((text) => /^(npx )?(millrace|nx run) /.test(text)))
      checkMention(argumentsOf(span));
    const { scripts } = JSON.parse(read('package.json'));
    expect(found(read(page), /npm run ([\w:]+)/g).filter((script) => !(script in scripts))).toEqual([]);
  });

  test('names only settings that exist', () => {
    // These sections are about the keys of other tools' files.
    const ours = proseOf(page).replace(/^## Coming from [^]*?(?=^## |(?![^]))/gm, '');
    const isOther = (key) =>
      /\.(bin|csv|json|safetensors|pth|onnx|ts)$/.test(key) ||
      ENTRIES.some(({ metrics }) => metrics.some((metric) => key === `train.${metric}`));
    const keys = spansOf(ours).flatMap((span) =>
      found(span, /(?:^|--set '?)((?:train|model|data|optimizer|schedule|eval|reward)\.[a-z_]+)(?![\w(])/g),
    );
    expect(keys.filter((key) => !SETTINGS.has(key) && !isOther(key))).toEqual([]);
  });

  test('has links that lead somewhere', () => {
    const anchorOf = (heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-');
    const broken = found(proseOf(page), /\]\((?!https:)([^)]+)\)/g).filter((link) => {
      const [file, anchor] = link.split('#');
      const target = file ? join(dirname(page), file) : page;
      if (!existsSync(join(ROOT, target))) return true;
      return (
        anchor &&
        !found(proseOf(target), /^#+ (.*)$/gm)
          .map(anchorOf)
          .includes(anchor)
      );
    });
    expect(broken).toEqual([]);
  });
});

test.each(MODELS.map(({ name }, i) => [name, ENTRIES[i]]))(
  'every setting of %s is described',
  (name, { schema }) => {
    const described = new Set(
      [name, 'settings']
        .flatMap((page) => spansOf(proseOf(`docs/${page}.md`)))
        .flatMap((span) => span.split('.')),
    );
    expect(keysOf(schema).filter((key) => !described.has(key.split('.').at(-1)))).toEqual([]);
  },
);

test('the README lists every page', () => {
  expect(
    PAGES.filter((page) => page.startsWith('docs/') && !read('README.md').includes(`(${page})`)),
  ).toEqual([]);
});
