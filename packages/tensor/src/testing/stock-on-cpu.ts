import { timingScript } from '../stock/script-time.js';
import { use, variants } from './backends.js';
import { callsOf, expectAgreeing, expectIdentical, run, runNatively } from './stock-agreement.js';

/** The least work that native/thread_pool.cc shares among threads is a reduction of 62,500 values. */
const SHARED_SIZE = 70_000;

/** Each variant agrees with tfjs's JavaScript, and with itself bit for bit on more threads. */
export async function expectSoundOnCpu(name, { small, large, isThorough = false }) {
  const calls = callsOf(name, small, large, SHARED_SIZE);
  const compared = isThorough ? calls : calls.slice(0, small);
  await use('portable');
  const expected = run(compared);
  for (const variant of variants) {
    await use(variant, 1);
    const outcomes = runNatively(name, compared, timingScript);
    expectAgreeing(name, compared, outcomes, expected);
    if (!isThorough && variant !== variants[0]) continue;
    const shared = calls.slice(small);
    const alone = isThorough ? outcomes.slice(small) : run(shared);
    for (const threads of isThorough ? [2, 6] : [3]) {
      await use(variant, threads);
      expectIdentical(shared, run(shared), alone);
    }
  }
}
