// Peak resident memory of converting and of training one epoch, as the data grows a hundredfold.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { type BenchOptions, cached, fresh, millrace, simulatedLogs } from './harness.js';

function archiveOfShortLogs(count: number): string {
  return cached(`short-${count}.tar.gz`, (path) => {
    const logs = fresh('short-logs');
    millrace('sample', 'games', '--count', count, '--no-tiles', '--out', logs);
    execFileSync('tar', ['-czf', path, '-C', logs, '.']);
    rmSync(logs, { recursive: true });
  });
}

export function memory({ threads }: BenchOptions): void {
  const inputs = {
    '10,000 files': simulatedLogs(10_000),
    '100,000 files': simulatedLogs(100_000),
    '1,000,000 short logs in a tar.gz': archiveOfShortLogs(1_000_000),
  };
  const rows = Object.entries(inputs).map(([name, input]): [string, object] => {
    const shards = fresh('shards');
    const converting = millrace<{ converted: number }>(
      'convert',
      'games',
      input,
      '--out',
      shards,
      '--threads',
      threads,
    );
    const training = millrace(
      'train',
      'grp',
      '--data',
      shards,
      '--out',
      fresh('run'),
      '--set',
      'train.epochs=1',
      '--threads',
      threads,
    );
    return [
      name,
      {
        games: converting.converted,
        'convert MB': Math.round(converting.peakMegabytes),
        'convert s': Math.round(converting.seconds),
        'train MB': Math.round(training.peakMegabytes),
        'train s': Math.round(training.seconds),
      },
    ];
  });
  console.table(Object.fromEntries(rows));
}
