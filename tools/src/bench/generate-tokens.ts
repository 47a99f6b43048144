// node generate-tokens.js FOLDER THREADS PROMPT COUNT [bf16]: the rate of greedy generation, with its prompt, after a warm-up.
import { generateTokens } from '@millrace/eval';
import { Llama, readWeightsFile } from '@millrace/models';
import { heldInBf16, type LlamaConfig, storedLlamaConfig } from '@millrace/models/internal';
import { useDevice } from '@millrace/tensor';
import { lastValueFrom, take, toArray } from 'rxjs';

const [folder, threads, prompt, count, storage] = process.argv.slice(2);

await useDevice({ device: 'cpu', threads: Number(threads) });
const state = await readWeightsFile(folder);
const config = storedLlamaConfig(state.metadata) as LlamaConfig;
const model =
  storage === 'bf16' ? new Llama(config, { lora: heldInBf16(config, state.weights) }) : Llama.from(state);
const generate = (length: number): Promise<number[]> =>
  lastValueFrom(
    generateTokens(model, JSON.parse(prompt) as number[], { temperature: 0 }).pipe(take(length), toArray()),
  );

await generate(3);
const start = performance.now();
const tokens = await generate(Number(count));
const per_second = (1000 * tokens.length) / (performance.now() - start);
const peak_mb = Math.round((process.resourceUsage().maxRSS * 1024) / 1e6);
console.log(JSON.stringify({ per_second, tokens, peak_mb }));
