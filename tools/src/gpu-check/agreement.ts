// node agreement.js DEVICE: every fused operation, and twenty steps of every model, beside the CPU.
import { checkModel, MODEL_CASES, MODEL_TOLERANCE } from '../gpu/models.js';
import { compareWithCpu, OPERATION_TOLERANCE } from '@millrace/tensor/internal';

const device = process.argv[2];
let failures = 0;

function report(name: string, passes: boolean, figures: string): void {
  if (!passes) failures++;
  console.log(`  ${passes ? 'ok    ' : 'FAILED'}  ${name.padEnd(32)}${figures}`);
}

async function attempt(name: string, check: () => Promise<void>): Promise<void> {
  await check().catch((error: unknown) => report(name, false, String(error)));
}

await attempt('operations', async () => {
  for (const { name, error } of await compareWithCpu(device))
    report(name, error < OPERATION_TOLERANCE, `error ${error.toExponential(1)}`);
});
for (const name of Object.keys(MODEL_CASES)) {
  await attempt(name, async () => {
    const { error, tensors, fallBacks } = await checkModel(name, device);
    report(
      `${name}, 20 steps`,
      error < MODEL_TOLERANCE && new Set(tensors).size === 1 && fallBacks === 0,
      `error ${error.toExponential(1)}, tensors ${tensors.join(' ')}, CPU fall-backs ${fallBacks}`,
    );
  });
}
process.exit(failures > 0 ? 1 : 0);
