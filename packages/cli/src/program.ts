// The commands and their flags. Each command's code is loaded only when it runs, so that --help is instant.
import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { KINDS, MODELS } from './catalog.js';
import { deviceToSetUp, sha256, share, textEncoding, wholeNumber } from './flag-values.js';
import { namesOf } from './listing.js';
import { addOwnFlags, ownExamples } from './own-flags.js';
import { say, writeStdout } from './terminal.js';

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

const shared = {
  json: () => new Option('--json', 'print one JSON object on stdout'),
  seed: () => new Option('--seed <n>', 'seed for everything random (default: 0)').argParser(wholeNumber(0)),
  threads: () => new Option('--threads <n>', 'threads to use').argParser(wholeNumber(1, 256)),
  device: () =>
    new Option(
      '--device <name>',
      'auto, cpu, cuda[:N], webgpu[:N], tensorflow[:N], or gpu[:N] for any card (default: auto)',
    ),
  best: () =>
    new Option('--best', "insist on a run's best checkpoint by validation (the default, if it has one)"),
  last: () => new Option('--last', "use a run's last checkpoint, not its best").conflicts('best'),
  encoding: () =>
    new Option('--encoding <name>', 'of text inputs, such as gbk or windows-1252 (default: utf-8)').argParser(
      textEncoding,
    ),
  replace: () => new Option('--replace', 'let --out replace a file that this command did not write'),
  acceptDamaged: () => new Option('--accept-damaged', 'use what can be read of a damaged archive'),
  data: () => new Option('--data <dir>', "the shard set, for a model that needs it (default: the run's own)"),
  preset: () => new Option('--preset <name>', 'a named group of settings'),
  config: () =>
    new Option('--config <file>', "settings in TOML, YAML, JSON or INI, or the original tool's config"),
  set: () => new Option('--set <key=value>', 'change one setting; may be repeated').argParser(repeated),
} satisfies Record<string, () => Option>;

const SETTINGS = ['preset', 'config', 'set'] as const;
const WEIGHTS = 'a run, a checkpoint, or a weights file';
const INPUTS = 'files, folders, quoted patterns, or zip and tar archives';

const EXAMPLES = [
  'train grp',
  'convert table penguins.csv --label species --out data/penguins',
  'train classifier --data data/penguins --out runs/penguins',
  'eval runs/penguins',
  'report runs/penguins --out report.html',
];
const LAST_WORDS = `With no input, convert and train use a simulated sample.
Each command's --help has its flags and more examples.`;

const examplesText = (start: string, examples: readonly string[]): string =>
  `\nExamples:${examples.map((example) => `\n  ${start} ${example}`).join('')}`;

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('../package.json') as { version: string };
  const [kinds, models] = [KINDS, MODELS].map((listings) => namesOf(listings).join(', '));
  const program = new Command('millrace')
    .description('Turns raw files into Parquet shards, and trains models on them.')
    .version(version)
    .addHelpText('after', `${examplesText('millrace', EXAMPLES)}\n\n${LAST_WORDS}`)
    .configureOutput({
      writeOut: writeStdout,
      outputError: (text) =>
        say(
          text
            .replace(/^error:/, 'Error:')
            .trimEnd()
            .split(/\n(?=\(Did you mean)/),
        ),
    })
    .exitOverride();

  /** Its code is the `run` of the file of its name in commands/. Every command takes --json. */
  function command(
    name: string,
    description: string,
    options: (keyof typeof shared)[],
    examples: string[] = [],
  ): Command {
    const added = program.command(name).description(description);
    for (const option of [...options, 'json' as const]) added.addOption(shared[option]());
    return added
      .addHelpText('after', examplesText(`millrace ${name}`, [...examples, ...ownExamples(added)]))
      .action(async (...args: unknown[]) => {
        const { run } = (await import(`./commands/${name}.js`)) as {
          run: (...args: unknown[]) => Promise<void>;
        };
        await run(...args);
      });
  }

  command('convert', 'turn raw files into a shard set', ['encoding', 'acceptDamaged', 'seed', 'threads'])
    .argument('[kind]', `${kinds}, or a module such as ./events.js (default: ${KINDS[0].name})`)
    .argument('[input...]', `${INPUTS} (default: a simulated sample)`)
    .option('--out <dir>', 'the shard set (default: data/KIND)')
    .option('--val <input...>', 'validation inputs, in place of a share')
    .option('--test <input...>', 'test inputs')
    .option('--val-share <share>', 'share set aside for validation (default: 0.1)', share)
    .option('--strict', 'fail at bad input instead of skipping it')
    .option('--replace', 'replace a shard set that was made from other data');

  command('sample', 'write simulated raw files', ['seed', 'threads'])
    .argument('<kind>', kinds)
    .requiredOption('--out <dir>', 'where to write them')
    .option('--count <n>', 'how many (default: as the built-in sample)', wholeNumber(1))
    .option('--replace', 'replace files of the same names');

  command('train', 'train a model, or resume a run', [...SETTINGS, 'seed', 'device', 'threads'])
    .argument('<model>', `${models}, or a module such as ./events.js`)
    .option('--data <dir>', "a shard set (default: the run's own, or a simulated sample)")
    .option('--out <run>', "the run's folder (default: runs/MODEL)")
    .option('--steps <n>', "the run's total steps (default: by the amount of data)", wholeNumber(0))
    .option('--init <weights>', `start a new run from ${WEIGHTS}`);

  command(
    'sweep',
    'train with several settings and seeds, and rank them',
    [...SETTINGS, 'seed', 'device', 'threads'],
    [
      'grp --data data/games --vary optimizer.lr=1e-3,3e-3 --vary model.hidden_size=32,64',
      'classifier --data data/table --vary optimizer.lr=1e-4..1e-2:log --draws 10 --seeds 2',
    ],
  )
    .argument('<model>', `${models}, or a module such as ./events.js`)
    .option('--vary <key=values>', 'a,b,c or from..to or from..to:log; may be repeated', repeated)
    .option('--draws <n>', 'settings to draw at random (default: every combination)', wholeNumber(1))
    .option('--seeds <n>', 'runs of each, counting from --seed (default: 3)', wholeNumber(1))
    .option('--jobs <n>', 'runs at a time (default: one to a core, or one on a card)', wholeNumber(1, 256))
    .option('--data <dir>', 'a shard set (default: a simulated sample)')
    .option('--out <dir>', "the folder of the sweep's runs (default: sweeps/MODEL)")
    .option('--steps <n>', "each run's steps (default: by the amount of data)", wholeNumber(0))
    .option('--init <weights>', `start each run from ${WEIGHTS}`);

  command(
    'eval',
    'score weights beside the baseline',
    ['best', 'last', ...SETTINGS, 'device', 'threads'],
    ['runs/grp', 'runs/decagon --last --split test', 'grp.pth --data data/games --split all'],
  )
    .argument('[weights]', WEIGHTS)
    .option('--data <dir>', "a shard set (default: the run's own)")
    .addOption(
      new Option('--split <name>', 'which rows').choices(['train', 'val', 'test', 'all']).default('val'),
    )
    .option('--model <name>', "a recipe's module, or with no weights the model whose default run to score");

  command('predict', 'apply weights to raw files', [
    'best',
    'last',
    'data',
    ...SETTINGS,
    'encoding',
    'acceptDamaged',
    'replace',
    'seed',
    'device',
    'threads',
  ])
    .argument('<weights>', WEIGHTS)
    .argument('[input...]', INPUTS);

  command('export', 'write weights for another tool', ['best', 'last', 'data', ...SETTINGS, 'replace'])
    .argument('<weights>', WEIGHTS)
    .requiredOption('--format <name>', "safetensors, or one of the model's own, as in the examples")
    .requiredOption('--out <path>', 'the file or folder to write')
    .option('--model <module>', 'the module of a recipe that is not built in');

  command('inspect', 'describe and check shards, a run or weights', [], ['data/games', 'runs/grp']).argument(
    '<path>',
    `a shard set, ${WEIGHTS}`,
  );

  command('report', 'draw runs on one HTML page', ['replace'], ['runs/grp runs/wide --out report.html'])
    .argument('<run...>', 'the folders of runs or sweeps')
    .requiredOption('--out <file>', 'the page to write')
    .option('--model <module>', 'the module of a recipe that is not built in; may be repeated', repeated);

  command('doctor', 'list the devices, and how to get those that are missing', [], ['--json']);

  command(
    'setup',
    'prepare a device, and check it',
    [],
    ['cuda', 'cuda:1', 'tensorflow --from /opt/libtensorflow'],
  )
    .argument(
      '<device>',
      "cuda[:N] checks NVIDIA's driver, compiles the kernels for the card and compares each with the CPU; tensorflow gets libtensorflow",
      deviceToSetUp,
    )
    .optionsGroup('For tensorflow:')
    .option(
      '--from <source>',
      "a libtensorflow's folder, tar archive or address (default: TensorFlow's 2.9.1)",
    )
    .option('--sha256 <hex>', 'the checksum that the archive must have', sha256);

  program.commands.forEach(addOwnFlags);
  return program;
}
