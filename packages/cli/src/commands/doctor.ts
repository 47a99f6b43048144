// Lists each device with what it is, or with why it cannot be used and the fix.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import type { Finding } from '../device-probe.js';
import { printEither, table } from '../terminal.js';

const PATIENCE_SECONDS = 120;

async function probe(device: string): Promise<Finding> {
  const child = fork(new URL('../device-probe.js', import.meta.url), [device], {
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    timeout: PATIENCE_SECONDS * 1000,
    killSignal: 'SIGKILL',
  });
  let finding: Finding | undefined;
  child.on('message', (message: Finding) => (finding = message));
  const [said] = await Promise.all([child.stderr ? text(child.stderr) : '', once(child, 'close')]);
  if (finding) return finding;
  const lines = said.trim().split('\n');
  const cause = lines.find((line) => /^\w*Error\b/.test(line)) ?? lines.at(-1);
  const fate = child.killed
    ? `gave no answer in ${PATIENCE_SECONDS} seconds`
    : `ended its process (${child.signalCode ?? `status ${child.exitCode}`}${cause ? `: ${cause}` : ''})`;
  const fix =
    child.signalCode && device !== 'cpu' ? "Install the card's driver again." : 'Install Millrace again.';
  return { device, status: 'unavailable', detail: `Opening it ${fate}. ${fix}` };
}

/** A kind's first device tells how many there are. */
async function probeKind(kind: string): Promise<Finding[]> {
  const findings = [await probe(kind)];
  for (let index = 1; index < (findings[0].count ?? 1); index++)
    findings.push(await probe(`${kind}:${index}`));
  return findings;
}

export async function run(flags: { json?: boolean }): Promise<void> {
  const [auto, ...kinds] = await Promise.all([
    probe('auto'),
    ...['cpu', 'cuda', 'webgpu', 'tensorflow'].map(probeKind),
  ]);
  const devices = kinds.flat();
  const chosen = auto.status === 'unavailable' ? null : auto.detail;
  const large = auto.large
    ? `, and ${auto.large.device} for a step of more than about ${(auto.large.flops / 1e9).toPrecision(2)} GFLOP`
    : '';
  printEither(flags, { node: process.version, devices, auto: chosen, auto_large: auto.large }, () => [
    table(
      devices.map(({ device, status, detail }) => [device, status, detail]),
      3,
    ),
    '',
    ...(devices.some(({ status }) => status === 'stand-in')
      ? ['A stand-in computes on the CPU. It is for tests, and is used only with MILLRACE_STAND_IN=1.']
      : []),
    chosen ? `--device auto takes ${chosen}${large}.` : `--device auto fails. ${auto.detail}`,
  ]);
}
