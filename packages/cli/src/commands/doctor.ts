// Lists each device with what it is, or with why it cannot be used and the fix.
import { listDevices } from '@millrace/recipes/devices';
import { printEither, table } from '../terminal.js';

export async function run(flags: { json?: boolean }): Promise<void> {
  const { auto, devices } = await listDevices();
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
