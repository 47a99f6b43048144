// Converting mjai logs, beside bare reading and gunzipping.
import { fileURLToPath } from 'node:url';
import { simulatedLogs } from './data.js';
import { type BenchOptions, fresh, millrace, runJson } from './harness.js';
import { row } from './peer.js';

const GAMES = 100_000;
const PEER = fileURLToPath(new URL('gunzip-peer.js', import.meta.url));

export function convert({ threads, turns }: BenchOptions): void {
  const logs = simulatedLogs(GAMES);
  const gunzipRate = (...how: string[]): number =>
    GAMES / runJson(process.execPath, [PEER, logs, threads, ...how]).seconds;
  // Brings the files into the page cache, so that whoever goes first is not charged for it.
  gunzipRate('sized');
  const measured = Array.from({ length: turns }, () => ({
    plain: gunzipRate(),
    ours: GAMES / millrace('convert', 'games', logs, '--out', fresh('shards'), '--threads', threads).seconds,
    sized: gunzipRate('sized'),
  }));
  console.table({
    'games/s, beside gunzip': row(measured.map(({ ours, plain }) => [ours, plain])),
    'with sized buffers': row(measured.map(({ ours, sized }) => [ours, sized])),
  });
}
