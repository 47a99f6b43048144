// node own-steps.js NAME THREADS SECONDS OUT: the rate at which the trainer takes a user's network, after a warm-up.
import { useDevice } from '@millrace/tensor';
import { train } from '@millrace/train';
import { lastValueFrom, takeWhile, tap } from 'rxjs';
import { jobOnNoise } from '../own/training.js';

const [BATCH, WARM_UP_MS] = [32, 2000];
const [name, threads, seconds, out] = process.argv.slice(2);

await useDevice({ device: 'cpu', threads: Number(threads) });
const job = {
  ...jobOnNoise(name, BATCH),
  out,
  settings: { train: { val_every: 1e9, checkpoint_every: 1e9 } },
};
const start = performance.now() + WARM_UP_MS;
const ends: number[] = [];
await lastValueFrom(
  train(job).pipe(
    tap((event) => {
      if (event.type === 'warning') console.error(event.message);
      if (event.type === 'step' && performance.now() > start) ends.push(performance.now());
    }),
    takeWhile(() => ends.length < 5 || performance.now() < start + 1000 * Number(seconds)),
  ),
);
const per_second = (1000 * BATCH * (ends.length - 1)) / (ends[ends.length - 1] - ends[0]);
console.log(
  JSON.stringify({ per_second, peak_mb: Math.round((process.resourceUsage().maxRSS * 1024) / 1e6) }),
);
