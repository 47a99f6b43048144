import { EmbeddingConverter, readWeightsFile } from '@millrace/models';
import { useDevice } from '@millrace/tensor';

await useDevice();
const model = EmbeddingConverter.from((await readWeightsFile('last.ckpt')).weights);
const sources = new Float32Array(2 * model.config.sourceWidth).fill(1); // two rows, end to end
const targets = model.convert(sources);
console.log(await targets.array());
targets.dispose();
model.dispose();
