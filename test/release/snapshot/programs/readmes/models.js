import { writeFile } from 'node:fs/promises';
import { encodeSafetensors, Llama, readWeights, readWeightsFile } from '@millrace/models';
import { useDevice } from '@millrace/tensor';

await useDevice();
const model = new Llama({ dim: 32, n_layers: 2, n_heads: 4, vocab_size: 256, max_seq_len: 16 });
await writeFile('tiny.safetensors', encodeSafetensors(await readWeights(model.parameters), model.metadata));

const again = Llama.from(await readWeightsFile('tiny.safetensors'));
console.log(again.logits(Int32Array.of(1, 2, 3)).shape); // [3, 256]
