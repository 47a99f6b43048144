// What `run` does on the GPU host. It goes from what matters most to what matters least, since time may run out.
import { mkdirSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { BF16_CASES, OPERATION_CASES } from '@millrace/tensor/internal';
import { WORK } from '../bench/harness.js';
import { MODEL_CASES } from '../gpu/models.js';
import { checkModels, checkOperations, openDevice, sanitize } from './agreement.js';
import { failures, hasTime, note, report, setBudget, unreached } from './progress.js';
import { Speeds } from './speeds.js';
import { GRP, IS_SMALL, OTHERS } from './workloads.js';

const DEVICES = ['cuda', 'webgpu', 'tensorflow'];
/** With the unpacking, it stays under ten. */
const MINUTES = '9';
const MODELS = Object.keys(MODEL_CASES);

function refuse(message: string): never {
  console.error(`Error: ${message}`);
  process.exit(2);
}

function readFlags(): { device?: string[]; minutes: string } {
  try {
    const options = {
      device: { type: 'string', multiple: true },
      minutes: { type: 'string', default: MINUTES },
    } as const;
    return parseArgs({ options }).values;
  } catch {
    return refuse('Usage: run [--device NAME]... [--minutes N], or run millrace ARGS...');
  }
}

const { device: asked, minutes } = readFlags();
if (!(Number(minutes) >= 1 && Number(minutes) <= 24 * 60))
  refuse(`--minutes must be from 1 to 1440, not "${minutes}".`);
setBudget(Number(minutes));
mkdirSync(WORK, { recursive: true });

const speeds = new Speeds(IS_SMALL || asked?.every((device) => device === 'cpu') ? 'cpu' : 'cuda');
const checked: string[] = [];

async function checkDevice(device: string): Promise<void> {
  if (!hasTime()) return void unreached.push(device);
  const { passes, detail, hasBf16 = false } = await openDevice(device);
  if (!passes && !asked) return note('-', device, detail);
  report(device, passes, detail);
  if (!passes) return;
  checked.push(device);
  const [isGpu, isCuda] = [device !== 'cpu', device.startsWith('cuda')];

  const operations = Object.keys({ ...OPERATION_CASES, ...(hasBf16 && BF16_CASES) });

  if (isGpu) await checkOperations(device, operations);
  if (isGpu) await checkModels(device, 'model', ['grp']);
  await speeds.time(GRP, device, 'float32');
  if (isGpu)
    await checkModels(
      device,
      'model',
      MODELS.filter((name) => name !== 'grp'),
    );
  const precisions = hasBf16 ? (['float32', 'bf16'] as const) : (['float32'] as const);
  for (const workload of OTHERS)
    for (const precision of precisions) await speeds.time(workload, device, precision);
  if (isCuda) await checkModels(device, 'repeat', MODELS);
  if (checked.length === 1) speeds.findBest(GRP);
  if (isCuda) await sanitize(device, operations, IS_SMALL);
}

for (const device of asked ?? DEVICES) await checkDevice(device);
if (checked.length === 0) refuse('There is no usable GPU. MILLRACE_STAND_IN=1 allows a stand-in.');
// No aim rests on these, and compiling them takes PyTorch minutes.
if (!IS_SMALL) for (const workload of OTHERS) speeds.findBest(workload);

console.log(`\n${speeds.table()}\n`);
const passes = failures.length + unreached.length === 0;
if (failures.length > 0) console.log(`FAILED: ${failures.join('; ')}.`);
if (unreached.length > 0) console.log(`There was no time for: ${unreached.join('; ')}.`);
console.log(
  `${passes ? 'All passed' : 'Not all passed'} on ${checked.join(' and ')}, in ${Math.round(performance.now() / 1000)} s.`,
);
process.exitCode = passes ? 0 : 1;
