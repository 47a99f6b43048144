// Decodes Parquet beside the trainer: on its own thread, that would take a tenth of GRP's time.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { RowGroupPlace } from './row-group-bytes.js';

// A worker needs compiled code, also when this file is run from its source.
const WORKER = new URL('../../dist/shards/decoding-worker.js', import.meta.url);

/** Starts on first use, and takes one row group at a time. It keeps no process alive while it is idle. */
export class DecodingThread {
  private worker: Worker | undefined;
  private readonly closed = new AbortController();

  async rowGroupBytes(place: RowGroupPlace): Promise<Uint8Array> {
    const { signal } = this.closed;
    signal.throwIfAborted();
    // The caller reads a group itself after a failure, and so meets its cause.
    const worker = (this.worker ??= new Worker(WORKER, { execArgv: [] }).on('error', () => this.close()));
    worker.postMessage(place);
    worker.ref();
    const [bytes] = (await once(worker, 'message', { signal })) as [Uint8Array];
    worker.unref();
    return bytes;
  }

  close(): void {
    this.closed.abort();
    void this.worker?.terminate();
  }
}
