// node checker.js DEVICE [KIND NAME...]: opens the device and makes each check, with a line of JSON for each.
// It stops at a check that throws, since a fault in a kernel leaves the card's context unusable.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '@millrace/core/internal';
import { useDevice } from '@millrace/tensor';
import { BF16_CASES, compareWithCpu, hasFastBf16, OPERATION_CASES } from '@millrace/tensor/internal';
import { checkModel, MODEL_TOLERANCE, prepareCase } from '../gpu/models.js';

export interface Verdict {
  readonly passes: boolean;
  readonly detail: string;
  readonly error?: number;
  /** Of the device, in its own verdict. */
  readonly hasBf16?: boolean;
  /** No check follows it in this process. */
  readonly threw?: boolean;
}

const [device, kind, ...names] = process.argv.slice(2);

async function operation(name: string): Promise<Verdict> {
  const [cases, precision] = name in BF16_CASES ? [BF16_CASES, 'bf16' as const] : [OPERATION_CASES];
  const [{ error, tolerance }] = await compareWithCpu(device, { [name]: cases[name] }, precision);
  return { passes: error < tolerance, detail: `error ${error.toExponential(1)}`, error };
}

async function model(name: string): Promise<Verdict> {
  const { error, tensors, fallBacks } = await checkModel(name, device);
  return {
    passes: error < MODEL_TOLERANCE && new Set(tensors).size === 1 && fallBacks === 0,
    detail: `error ${error.toExponential(1)}, tensors ${tensors.join(' ')}, CPU fall-backs ${fallBacks}`,
  };
}

async function repeat(name: string): Promise<Verdict> {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-'));
  try {
    const train = await prepareCase(name, folder);
    async function bitsOf(run: string): Promise<Buffer> {
      const losses = await train(run, device);
      const saved = readdirSync(join(folder, run), { recursive: true, encoding: 'utf8' })
        .filter((path) => path.endsWith('.safetensors'))
        .sort();
      if (saved.length === 0) throw new Error('The run saved no weights.');
      const files = saved.map((path) => readFileSync(join(folder, run, path)));
      return Buffer.concat([Buffer.from(losses.join()), ...files]);
    }
    const passes = (await bitsOf('first')).equals(await bitsOf('second'));
    return { passes, detail: `${passes ? 'the same' : 'different'} losses and checkpoints` };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const CHECKS = { operation, model, repeat };
export type Kind = keyof typeof CHECKS;

const tell = (verdict: Verdict): void => console.log(JSON.stringify(verdict));

try {
  const { description = 'the CPU', standIn } = await useDevice({ device });
  tell({
    passes: true,
    detail: standIn ? `${description} (a stand-in)` : description,
    hasBf16: hasFastBf16(),
  });
  for (const name of names) tell(await CHECKS[kind as Kind](name));
} catch (error) {
  tell({ passes: false, detail: messageOf(error), threw: true });
}
process.exit();
