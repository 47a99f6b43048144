// Each round's reward for reinforcement learning, from trained GRP weights: a safetensors file or Mortal's .pth.
//
//   npx millrace train grp --out runs/grp
//   npx millrace export runs/grp --format safetensors --out grp.safetensors
//   npx millrace sample games --count 2 --out logs
//   node examples/grp-rewards.js grp.safetensors logs
import { predictGame } from '@millrace/eval';
import { readGamesSoFar } from '@millrace/ingest';
import { Grp, readWeightsFile } from '@millrace/models';
import { useDevice } from '@millrace/tensor';

const [path, ...logs] = process.argv.slice(2);

await useDevice({ device: 'cpu' });
const model = Grp.from((await readWeightsFile(path)).weights, path);
for await (const game of readGamesSoFar(logs)) {
  // [round][seat]: the change over each round in the points that a seat can expect from its final place.
  const { rewards } = predictGame(model, game, { pts: [90, 45, 0, -135] });
  console.log(JSON.stringify({ source: game.source, rewards }));
}
model.dispose();
