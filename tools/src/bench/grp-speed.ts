// Training beside PyTorch, and converting beside bare reading and gunzipping.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BenchOptions, fresh, median, millrace, ROOT, runJson, simulatedLogs } from './harness.js';

const GAMES = 100_000;
const STEPS = 2500;

interface Rate {
  readonly per_second: number;
}

/** Each turn is our rate and the peer's. */
function row(turns: readonly (readonly [number, number])[], unit: string): object {
  const ratios = turns.map(([ours, peer]) => ours / peer);
  const [least, most] = [Math.min(...ratios), Math.max(...ratios)];
  return {
    unit,
    Millrace: Math.round(median(turns.map(([ours]) => ours))),
    peer: Math.round(median(turns.map(([, peer]) => peer))),
    ratio: Number(median(ratios).toFixed(2)),
    range: `${least.toFixed(2)} to ${most.toFixed(2)}`,
  };
}

export function grpSpeed({ threads, turns }: BenchOptions): void {
  const python = process.env.MILLRACE_PYTHON;
  const peer = process.env.MILLRACE_PEER ?? join(ROOT, 'tools', 'peers', 'pytorch_peer.py');
  const logs = simulatedLogs(GAMES);
  const inTurns = <T>(measure: () => T): T[] => Array.from({ length: turns }, measure);

  const shards = fresh('shards');
  const gunzipRate = (...how: string[]): number =>
    GAMES /
    runJson(process.execPath, [
      fileURLToPath(new URL('gunzip-peer.js', import.meta.url)),
      logs,
      threads,
      ...how,
    ]).seconds;
  const converting = inTurns(() => ({
    plain: gunzipRate(),
    ours: GAMES / millrace('convert', 'games', logs, '--out', fresh('shards'), '--threads', threads).seconds,
    sized: gunzipRate('sized'),
  }));
  const ourRate = (): number =>
    millrace<Rate>(
      'train',
      'grp',
      '--data',
      shards,
      '--out',
      fresh('run'),
      '--steps',
      STEPS,
      '--threads',
      threads,
      '--set',
      'train.batch_size=512',
    ).per_second;
  const rows: Record<string, object> = {
    'convert / gunzip': row(
      converting.map(({ ours, plain }) => [ours, plain]),
      'games/s',
    ),
    'convert / gunzip, sized': row(
      converting.map(({ ours, sized }) => [ours, sized]),
      'games/s',
    ),
  };
  if (python) {
    const peerRate = (workload: string): number =>
      runJson<Rate>(python, [peer, workload, '--threads', threads]).per_second;
    const training = inTurns(() => ({
      mortal: peerRate('grp'),
      ours: ourRate(),
      tuned: peerRate('grp-tuned'),
    }));
    rows['train / PyTorch grp'] = row(
      training.map(({ ours, mortal }) => [ours, mortal]),
      'rounds/s',
    );
    rows['train / PyTorch grp-tuned'] = row(
      training.map(({ ours, tuned }) => [ours, tuned]),
      'rounds/s',
    );
  } else {
    console.log('There is no PyTorch to compare with. Run: export MILLRACE_PYTHON=$(tools/setup-python.sh)');
    rows.train = { unit: 'rounds/s', Millrace: Math.round(median(inTurns(ourRate))) };
  }
  console.table(rows);
}
