// What `run` does on the GPU host: lists the devices, checks each against the CPU, and times each beside PyTorch.
// It keeps to its time by sharing what is left among the timings still to come.
import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { millrace, WORK } from '../bench/harness.js';
import { findPeer, ourStep, peerStep } from './timing.js';
import { WORKLOADS } from './workloads.js';

/** Leaves half a minute of the eight for unpacking. */
const BUDGET_SECONDS = 450;
const [LEAST_SECONDS, MOST_SECONDS, PEER_SECONDS] = [2, 20, 2];
/** Of a timing's time. The rest goes to its data, to starting, and to the peer. */
const TRAINING_SHARE = 0.4;

interface Found {
  readonly device: string;
  readonly status: string;
  readonly detail: string;
}

const millisecondsLeft = (): number => Math.max(1, Math.round(1000 * BUDGET_SECONDS - performance.now()));
const failures: string[] = [];

function refuse(message: string): never {
  console.error(`Error: ${message}`);
  process.exit(2);
}

function askedDevices(): string[] | undefined {
  try {
    return parseArgs({ options: { device: { type: 'string', multiple: true } } }).values.device;
  } catch {
    return refuse('Usage: run [--device NAME]..., or run millrace ARGS...');
  }
}

function chooseDevices(): Found[] {
  const asked = askedDevices()?.map((name) => name.replace(/:0$/, ''));
  const { devices } = millrace<{ devices: Found[] }>('doctor');
  for (const { device, status, detail } of devices) console.log(`${device}: ${status}. ${detail}`);
  const usable = devices.filter(
    ({ status }) => status === 'ready' || (status === 'stand-in' && process.env.MILLRACE_STAND_IN === '1'),
  );
  const named = (name: string): Found[] => usable.filter(({ device }) => device === name);
  const missing = asked?.find((name) => named(name).length === 0);
  const chosen = (asked ?? ['webgpu', 'tensorflow']).flatMap(named);
  if (missing !== undefined || chosen.length === 0)
    refuse(`There is no usable ${missing ?? 'GPU'}. MILLRACE_STAND_IN=1 allows a stand-in.`);
  return chosen;
}

/** A time in milliseconds, or NaN after a failure. */
async function measured(name: string, measure: () => number | Promise<number>): Promise<number> {
  try {
    if (millisecondsLeft() < 1000 * LEAST_SECONDS) throw new Error('There was no time left for it.');
    const milliseconds = await measure();
    console.log(`  ${name}: ${milliseconds.toFixed(2)} ms`);
    return milliseconds;
  } catch (error) {
    failures.push(name);
    console.log(`  FAILED  ${name}: ${error instanceof Error ? error.message : String(error)}`);
    return NaN;
  }
}

async function timeSteps(devices: readonly Found[]): Promise<void> {
  const isSmall = devices.some(({ status }) => status === 'stand-in');
  const peerDevice = isSmall || devices.every(({ device }) => device === 'cpu') ? 'cpu' : 'cuda';
  const peer = findPeer(peerDevice, millisecondsLeft());
  console.log(
    `\nPeer: ${peer?.description ?? `none. Set MILLRACE_PYTHON to a Python with PyTorch for ${peerDevice}`}.`,
  );
  const workloads = Object.entries(WORKLOADS).filter(([, { small }]) => small ?? !isSmall);
  const cell = (value: number): string => (Number.isNaN(value) ? '-' : value.toFixed(2));
  const rows = ['| Workload | Device | Millrace ms | Peer ms | Times the peer |', '|---|---|--:|--:|--:|'];
  for (const [index, [name, workload]] of workloads.entries()) {
    const share = millisecondsLeft() / 1000 / (workloads.length - index) / devices.length;
    const seconds = Math.min(MOST_SECONDS, Math.max(LEAST_SECONDS, TRAINING_SHARE * share));
    const ours = [];
    for (const { device } of devices) {
      const timing = { device, isSmall, seconds, timeout: millisecondsLeft() };
      ours.push(await measured(`${name} on ${device}`, () => ourStep(workload, timing)));
    }
    for (const work of workload.peers) {
      const theirs = peer
        ? await measured(`the peer's ${work}`, () =>
            peerStep(peer, work, isSmall ? 0 : PEER_SECONDS, millisecondsLeft()),
          )
        : NaN;
      for (const [i, { device }] of devices.entries())
        rows.push(
          `| ${[work, device, ...[ours[i], theirs, isSmall ? NaN : theirs / ours[i]].map(cell)].join(' | ')} |`,
        );
    }
  }
  console.log(`\n${rows.join('\n')}\n`);
  if (isSmall) console.log("These are not GPU times: a stand-in ran sizes far below the peer's.");
}

mkdirSync(WORK, { recursive: true });
const devices = chooseDevices();
for (const { device } of devices.filter(({ device }) => device !== 'cpu')) {
  console.log(`\n${device} beside the CPU:`);
  const { status, signal } = spawnSync(
    process.execPath,
    [fileURLToPath(new URL('agreement.js', import.meta.url)), device],
    { stdio: 'inherit', timeout: millisecondsLeft(), killSignal: 'SIGKILL' },
  );
  if (status !== 0) failures.push(`${device} beside the CPU${signal ? ` (ended by ${signal})` : ''}`);
}
await timeSteps(devices);
const took = `${Math.round(performance.now() / 1000)} s`;
console.log(failures.length > 0 ? `FAILED in ${took}: ${failures.join('; ')}.` : `All passed in ${took}.`);
process.exitCode = failures.length > 0 ? 1 : 0;
