import { predictGame } from '@millrace/eval';
import { readGamesSoFar } from '@millrace/ingest';
import { Grp, readWeightsFile } from '@millrace/models';
import { useDevice } from '@millrace/tensor';

await useDevice();
const model = Grp.from((await readWeightsFile('grp.pth')).weights);
for await (const game of readGamesSoFar(['game.json.gz'])) {
  console.log(predictGame(model, game, { pts: [6, 4, 2, 0] }).rewards);
}
model.dispose();
