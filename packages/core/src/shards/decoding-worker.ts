// The other end of a DecodingThread. A failure ends it.
import { parentPort } from 'node:worker_threads';
import { rowGroupBytes, type RowGroupPlace } from './row-group-bytes.js';

parentPort?.on('message', (place: RowGroupPlace) => {
  void rowGroupBytes(place).then((bytes) => parentPort?.postMessage(bytes, [bytes.buffer as ArrayBuffer]));
});
