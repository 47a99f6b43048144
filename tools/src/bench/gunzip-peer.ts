// The least that any converter must do: node gunzip-peer.js FOLDER THREADS reads and gunzips every file.
// With a third argument, `sized`, each output buffer is sized from the gzip trailer, as the converter does it.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isMainThread, Worker, workerData } from 'node:worker_threads';
import { gunzipSync } from 'node:zlib';

if (isMainThread) {
  const [folder, threads] = [process.argv[2], Number(process.argv[3])];
  const paths = readdirSync(folder).map((name) => join(folder, name));
  const shares = Array.from({ length: threads }, (_, thread) =>
    paths.filter((_, i) => i % threads === thread),
  );
  await Promise.all(
    shares.map((share) =>
      once(new Worker(new URL(import.meta.url), { workerData: share, argv: process.argv.slice(4) }), 'exit'),
    ),
  );
  console.log(JSON.stringify({ files: paths.length }));
} else {
  for (const path of workerData as string[]) {
    const bytes = readFileSync(path);
    gunzipSync(
      bytes,
      process.argv[2] === 'sized' ? { chunkSize: bytes.readUInt32LE(bytes.length - 4) + 1 } : {},
    );
  }
}
