// From stored bytes to their content, as streams.
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { UserError } from '@millrace/core';
import { codeOf, messageOf } from '@millrace/core/internal';
import { isGzip } from './gunzip.js';

/** The bytes, gunzipped if they start as gzip does. */
export async function* unpacked(
  source: string,
  bytes: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const chunks = bytes[Symbol.asyncIterator]();
  try {
    const first = await chunks.next();
    if (first.done) return;
    const whole = (async function* (): AsyncGenerator<Uint8Array> {
      yield first.value;
      yield* { [Symbol.asyncIterator]: () => chunks };
    })();
    // A failure destroys the gunzip stream, and so reaches whoever reads it.
    yield* isGzip(first.value) ? pipeline(whole, createGunzip({ chunkSize: 2 ** 16 }), () => {}) : whole;
  } catch (error) {
    if (!codeOf(error)?.startsWith('Z_')) throw error;
    throw new UserError(`${source} cannot be unpacked: ${messageOf(error)}. Fetch or pack it again.`);
  } finally {
    await chunks.return?.();
  }
}
