// The commands and their flags. Each command's code is loaded only when it runs, so that --help is instant.
import { createRequire } from 'node:module';
import { Command, InvalidArgumentError, Option } from 'commander';

function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = Number(text.replace(/[_,](?=\d{3})/g, '') || NaN);
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw new InvalidArgumentError(
      `Expected a whole number ${most < Number.MAX_SAFE_INTEGER ? `from ${least} to ${most}` : `of at least ${least}`}.`,
    );
  };
}

function share(text: string): number {
  const value = Number(text || NaN);
  if (value >= 0 && value < 1) return value;
  throw new InvalidArgumentError('Expected a number from 0 to below 1, such as 0.1.');
}

const shared = {
  json: () => new Option('--json', 'print one JSON object on stdout'),
  seed: () => new Option('--seed <n>', 'seed for everything random (default: 0)').argParser(wholeNumber(0)),
  threads: () => new Option('--threads <n>', 'threads to use').argParser(wholeNumber(1, 256)),
  device: () => new Option('--device <name>', 'auto or cpu (default: auto)'),
  best: () => new Option('--best', "use a run's best checkpoint, not its last"),
  config: () => new Option('--config <file>', "settings in TOML, YAML, JSON or INI, or Mortal's config.toml"),
  set: () =>
    new Option('--set <key=value>', 'change one setting; may be repeated').argParser(
      (pair: string, earlier: string[] = []) => [...earlier, pair],
    ),
} satisfies Record<string, () => Option>;

const WEIGHTS = 'a run, a checkpoint, or a safetensors or .pth file';
const INPUTS = 'files, folders, quoted patterns, or zip and tar archives';

type Load = () => Promise<{ run: (...args: never[]) => Promise<void> }>;

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('../package.json') as { version: string };
  const program = new Command('millrace')
    .description('Turns raw files into Parquet shards, and trains models on them.')
    .version(version)
    .exitOverride();

  function command(
    name: string,
    description: string,
    load: Load,
    options: (keyof typeof shared)[],
    ...examples: string[]
  ): Command {
    const added = program.command(name).description(description);
    for (const option of options) added.addOption(shared[option]());
    const lines = examples.map((example) => `\n  millrace ${name} ${example}`).join('');
    return added
      .addHelpText('after', `\nExamples:${lines}`)
      .action(async (...args) => (await load()).run(...(args as never[])));
  }

  command(
    'convert',
    'turn raw files into a shard set',
    () => import('./commands/convert.js'),
    ['seed', 'threads', 'json'],
    'games logs/2023.zip logs/2024 --out data/games',
    "games 'logs/2023/**/*.json.gz' --val logs/2024 --out data/games",
  )
    .argument('[kind]', 'games')
    .argument('[input...]', `${INPUTS} (default: a simulated sample)`)
    .option('--out <dir>', 'the shard set (default: data/KIND)')
    .option('--val <input...>', 'validation inputs, in place of a share')
    .option('--test <input...>', 'test inputs')
    .option('--val-share <share>', 'share set aside for validation (default: 0.1)', share)
    .option('--east-only', 'keep East-only games too')
    .option('--strict', 'fail at a bad file instead of skipping it');

  command(
    'sample',
    'write simulated raw files',
    () => import('./commands/sample.js'),
    ['seed', 'threads', 'json'],
    'games --count 1000 --out logs',
  )
    .argument('<kind>', 'games')
    .requiredOption('--out <dir>', 'where to write them')
    .option('--count <n>', 'how many (default: as the built-in sample)', wholeNumber(1))
    .option('--no-tiles', 'write only the events that move points');

  command(
    'train',
    'train a model, or resume a run',
    () => import('./commands/train.js'),
    ['config', 'set', 'seed', 'device', 'threads', 'json'],
    'grp --data data/games --out runs/grp',
    'grp --data data/games --out runs/wide --set model.hidden_size=128 --steps 20000',
    'grp --config config.toml',
  )
    .argument('<model>', 'grp')
    .option('--data <dir>', "a shard set (default: the run's own, or a simulated sample)")
    .option('--out <run>', "the run's folder (default: runs/MODEL)")
    .option('--steps <n>', "the run's total steps (default: by the amount of data)", wholeNumber(0))
    .option('--init <weights>', `start a new run from ${WEIGHTS}`)
    .option('--preset <name>', 'a named group of settings');

  command(
    'eval',
    'score weights beside the baseline',
    () => import('./commands/eval.js'),
    ['best', 'device', 'threads', 'json'],
    'runs/grp',
    'grp.pth --data data/games --split all',
  )
    .argument('[weights]', WEIGHTS)
    .option('--data <dir>', "a shard set (default: the run's own)")
    .addOption(
      new Option('--split <name>', 'which rows').choices(['train', 'val', 'test', 'all']).default('val'),
    )
    .option('--model <name>', 'with no weights given, the model whose default run to score');

  command(
    'predict',
    'apply weights to raw files',
    () => import('./commands/predict.js'),
    ['best', 'config', 'set', 'device', 'threads', 'json'],
    'runs/grp game.json.gz',
    "grp.pth game.mjlog --set 'reward.pts=[90,45,0,-135]' --json",
  )
    .argument('<weights>', WEIGHTS)
    .argument('<input...>', INPUTS);

  command(
    'export',
    'write weights for another tool',
    () => import('./commands/export.js'),
    ['best', 'json'],
    'runs/grp --format pth --out grp.pth',
  )
    .argument('<weights>', WEIGHTS)
    .requiredOption('--format <name>', 'pth or safetensors')
    .requiredOption('--out <path>', 'the file to write');

  command(
    'inspect',
    'describe and check shards, a run or weights',
    () => import('./commands/inspect.js'),
    ['json'],
    'data/games',
    'runs/grp',
  ).argument('<path>', `a shard set, ${WEIGHTS}`);

  command(
    'report',
    'draw runs on one HTML page',
    () => import('./commands/report.js'),
    ['json'],
    'runs/grp runs/wide --out report.html',
  )
    .argument('<run...>', "the runs' folders")
    .requiredOption('--out <file>', 'the page to write');

  return program;
}
