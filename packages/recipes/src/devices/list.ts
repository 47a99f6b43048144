// Finds each device with what it is, or with why it cannot be used and the fix.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import type { Finding } from './probe.js';

const PATIENCE_SECONDS = 120;

async function probe(device: string): Promise<Finding> {
  const child = fork(new URL('./probe.js', import.meta.url), [device], {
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

export async function listDevices(): Promise<{ auto: Finding; devices: Finding[] }> {
  const [auto, ...kinds] = await Promise.all([
    probe('auto'),
    ...['cpu', 'cuda', 'webgpu', 'tensorflow'].map(probeKind),
  ]);
  return { auto, devices: kinds.flat() };
}
