// A step's time in Millrace and in the PyTorch peer, both after a warm-up.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Args, BIN, fresh, onlySteps, ROOT, settings } from '../bench/harness.js';
import { patience } from './progress.js';
import { IS_SMALL, peerData } from './workloads.js';

const [WARM_UP_MS, TIMED_MS, PEER_SECONDS] = IS_SMALL ? [0, 1000, 0] : [2000, 5000, 2];
/** As many as the peer takes between two readings of its clock. */
const STEPS_A_LINE = IS_SMALL ? 1 : 20;
const [NEVER, POLL_MS] = [10_000_000, 2];

/**
 * Milliseconds, between two lines of a run's log. A line is written once the device has finished its step, so the
 * first one comes after the start-up and the driver's compilation of the kernels.
 */
export async function ourStep(args: Args, device: string): Promise<number> {
  const out = fresh('run');
  const log = join(out, 'metrics.jsonl');
  const command = [
    ...[BIN, 'train', ...args, '--json', '--device', device, '--out', out],
    ...[...onlySteps(NEVER), ...settings({ 'train.log_every': STEPS_A_LINE })],
  ];
  const child = spawn(process.execPath, command.map(String), {
    stdio: ['ignore', 'ignore', 'pipe'],
    timeout: patience(),
    killSignal: 'SIGKILL',
  });
  const [said, closed] = [text(child.stderr), once(child, 'close')];
  const logBytes = (): number => statSync(log, { throwIfNoEntry: false })?.size ?? 0;

  async function nextLine(): Promise<{ time: number; step: number }> {
    const before = logBytes();
    while (logBytes() === before) {
      if (child.killed) throw new Error('It ran out of time.');
      if (child.exitCode !== null || child.signalCode)
        throw new Error(
          `It ended with ${child.signalCode ?? `status ${child.exitCode}`}. ${lastLineOf(await said)}`,
        );
      await sleep(POLL_MS);
    }
    const [time, lines] = [performance.now(), readFileSync(log, 'utf8').split('\n')];
    return { time, step: (JSON.parse(lines[lines.length - 2]) as { step: number }).step };
  }

  try {
    await nextLine();
    await sleep(WARM_UP_MS);
    const first = await nextLine();
    await sleep(TIMED_MS);
    const last = await nextLine();
    return (last.time - first.time) / (last.step - first.step);
  } finally {
    child.kill('SIGKILL');
    await closed;
  }
}

const lastLineOf = (output: string): string => output.trim().split('\n').at(-1) ?? '';

export interface Peer {
  readonly python: string;
  readonly device: 'cuda' | 'cpu';
  readonly description: string;
}

const DESCRIBE = `import sys, torch
print("PyTorch", torch.__version__, "on", torch.cuda.get_device_name() if sys.argv[1] == "cuda" else "the CPU")`;

export function findPeer(device: Peer['device']): Peer | undefined {
  const python = process.env.MILLRACE_PYTHON ?? 'python3';
  const { status, stdout } = spawnSync(python, ['-c', DESCRIBE, device], {
    encoding: 'utf8',
    timeout: patience(),
  });
  return status === 0 ? { python, device, description: stdout.trim() } : undefined;
}

/** Milliseconds: the median step. */
export function peerStep({ python, device }: Peer, name: string, flags: readonly string[]): number {
  const script = join(ROOT, 'tools', 'peers', 'pytorch_peer.py');
  // Beside a stand-in the time means nothing, and PyTorch's threads crawl on a busy machine.
  const threads = IS_SMALL ? ['--threads', '1'] : [];
  const env = { ...process.env, ...(name.startsWith('decagon') && { MILLRACE_DATA: peerData() }) };
  const { status, stdout, stderr, error } = spawnSync(
    python,
    [script, name, '--device', device, '--seconds', String(PEER_SECONDS), ...threads, ...flags],
    { encoding: 'utf8', env, timeout: patience(), killSignal: 'SIGKILL' },
  );
  if (status !== 0) {
    const cause = stderr.split('\n').findLast((line) => /^[\w.]*(Error|Exception)\b/.test(line));
    throw new Error(error ? 'It ran out of time.' : (cause ?? lastLineOf(stderr)));
  }
  return (JSON.parse(lastLineOf(stdout)) as { step_ms: number }).step_ms;
}
