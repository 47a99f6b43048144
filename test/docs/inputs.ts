// Small simulated files in place of those that each page expects its reader to have.
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { json, ROOT } from '#support/command.js';
import { folderOf, scratch, scratchFile } from '#support/scratch.js';

// An input is a function that makes a file or a folder, once, and gives its path.
function once(make) {
  let made;
  return () => (made ??= make());
}

const written = (argumentsOf) =>
  once(async () => {
    const out = join(scratch(), 'out');
    await json([...(await argumentsOf()), '--out', out]);
    return out;
  });
const sample = (kind, count, ...flags) => written(() => ['sample', kind, '--count', count, ...flags]);
const shards = (kind, input) => written(async () => ['convert', kind, await input()]);
const text = (content) => () => scratchFile('text', content);
const fixture = (name, path) => () => join(ROOT, 'packages', name, 'fixtures', path);

const namesIn = (folder) => readdirSync(folder).filter((name) => !name.startsWith('.'));
const filesIn = (folder) => namesIn(folder).map((name) => [name, readFileSync(join(folder, name))]);
const fileOf = (input, pattern) => async () => {
  const folder = await input();
  return join(
    folder,
    namesIn(folder).find((name) => pattern.test(name)),
  );
};
const tarred = (input) => async () =>
  scratchFile('tar', execFileSync('tar', ['-cz', '-C', await input(), ...namesIn(await input())]));

const games = (seed) => sample('games', 60, '--no-tiles', '--seed', seed);
const vectors = (seed) => sample('pairs', 60, '--vector-width', 8, '--seed', seed);
const [logs, pairs, otherPairs] = [games(0), vectors(0), vectors(1)];
const [images, plants, graph] = [sample('images', 40), sample('table', 100), sample('graph', 2000)];
const play = text(Array.from({ length: 400 }, (_, i) => `ROMEO: I count ${i * i} stars.\n`).join(''));
const chats = text(Array.from({ length: 40 }, (_, i) => `{ "prompt": "${i}", "response": "No" }\n`).join(''));
const grpRun = written(async () => ['train', 'grp', '--data', await builtInSample(), '--steps', 2]);

const bpeTokens = written(async () => ['convert', 'tokens', play(), '--tokenizer', 'bpe']);
const qwenRun = written(async () => [
  'train',
  'llama',
  '--data',
  await bpeTokens(),
  '--steps',
  0,
  '--set',
  'model.architecture=qwen3',
]);
const qwen = written(async () => ['export', await qwenRun(), '--format', 'huggingface']);

/** A small built-in sample from an earlier command, which later ones use again in place of simulating thousands of games. */
const builtInSample = once(async () => {
  const out = scratch();
  const raw = join(out, '.simulated');
  cpSync(await logs(), raw, { recursive: true });
  await json(['convert', 'games', raw, '--out', out]);
  return out;
});

/** With one drug and one side effect under their real names. */
async function snap() {
  const renamed = (bytes) =>
    String(bytes)
      .replace(/SIMULATED-D1\b/g, 'CID000002173')
      .replaceAll('simulated side effect 0', 'atrial flutter');
  return folderOf(Object.fromEntries(filesIn(await graph()).map(([name, bytes]) => [name, renamed(bytes)])));
}

const csv = (header, length, rowOf) =>
  text([header, ...Array.from({ length }, (_, i) => rowOf(i))].join('\n'));

const orders = csv(
  'order_id,created_at,amount,fraud',
  100,
  (i) => `A${i},2024-03-${10 + (i % 20)} ${i % 24}:00,${(i * i) % 97}.5,${i % 7 ? 'no' : 'yes'}`,
);

const MORTAL_CONFIG = `
[grp]
state_file = "models/grp.pth"
[grp.network]
hidden_size = 8
num_layers = 1
[grp.control]
device = "cpu"
tensorboard_dir = "board"
batch_size = 64
save_every = 10
val_steps = 2
[grp.dataset]
train_globs = ["train/*.json.gz"]
val_globs = ["val/*.json.gz"]
[grp.optim]
lr = 1e-4
`;

const FACEFUSION_CONFIG = `
[training.dataset]
file_pattern = faces/**/*.png
[training.model]
source_path = squeezenet.onnx
target_path = osnet.onnx
[training.output]
directory_path = outputs
`;

const onGames = { 'data/games': builtInSample };

const INPUTS = {
  'README.md': { logs },
  'docs/architecture.md': { logs },
  'docs/chat.md': { 'stories.txt': play },
  'docs/classifier.md': {
    'penguins.csv': fileOf(plants, /csv$/),
    'new-birds.csv': fileOf(plants, /csv$/),
    'fashion-mnist/train': images,
    'fashion-mnist/test': sample('images', 8, '--seed', 1),
  },
  'docs/conversations.md': { 'chats.jsonl': chats, base: qwenRun },
  'docs/images.md': {
    'fashion-mnist/train': images,
    'fashion-mnist/test': sample('images', 8, '--seed', 1),
    photos: images,
    'new-photos': images,
    'resnet18.onnx': fixture('ingest', 'backbones/softmax.onnx'),
  },
  'docs/tables.md': { 'orders.csv': orders, 'new-orders.csv': orders },
  'docs/datasets.md': onGames,
  'docs/decagon.md': {
    snap,
    'pairs.csv': text('STITCH 1,STITCH 2\nCID000002173,SIMULATED-D2\n'),
    'orders.csv': csv('user_id,item_id,channel', 100, (i) => `u${i % 17},i${i % 19},web`),
    'tags.csv': csv('item_id,tag', 19, (i) => `i${i},t${i % 3}`),
  },
  'docs/embedding.md': {
    'source.npy': fileOf(pairs, /source/),
    'target.npy': fileOf(pairs, /target/),
    'new-source.npy': fileOf(otherPairs, /source/),
    'vectors/train-source.npy': fileOf(pairs, /source/),
    'vectors/train-target.npy': fileOf(pairs, /target/),
    'vectors/val-source.npy': fileOf(otherPairs, /source/),
    'vectors/val-target.npy': fileOf(otherPairs, /target/),
    'photos.tar.gz': tarred(images),
    'squeezenet.onnx': fixture('ingest', 'pairs/pixels.onnx'),
    'osnet.onnx': fixture('ingest', 'pairs/means.onnx'),
    'last.ckpt': fixture('models', 'crossface.ckpt'),
    'config.ini': text(FACEFUSION_CONFIG),
    faces: images,
  },
  'docs/grp.md': { logs, 'game.json.gz': fileOf(logs, /gz$/) },
  'docs/fine-tuning.md': { 'input.txt': play, 'Qwen3-0.6B': qwen },
  'docs/held-out.md': { logs },
  'docs/llama.md': { 'input.txt': play },
  'docs/machines.md': onGames,
  'docs/mortal.md': { 'config.toml': text(MORTAL_CONFIG), train: logs, val: games(1) },
  'docs/own-models.md': onGames,
  'docs/precision.md': { 'data/tokens': shards('tokens', play) },
  'docs/published-models.md': { 'Qwen3-0.6B': qwen },
  'docs/recipes.md': onGames,
  'docs/runs.md': { 'data/simulated-games': builtInSample, 'runs/wide': grpRun },
  'docs/sweeps.md': onGames,
  'docs/tokens.md': { 'input.txt': play },
  'packages/core/README.md': onGames,
  'packages/eval/README.md': onGames,
  'packages/features/README.md': onGames,
  'packages/ingest/README.md': { logs },
  'packages/recipes/README.md': onGames,
  'packages/train/README.md': onGames,
};

export async function layOutInputs(page, folder) {
  for (const [name, input] of Object.entries(INPUTS[page] ?? {}))
    cpSync(await input(), join(folder, name), { recursive: true });
}
