// Gunzips one small file after another. `gunzipSync` makes a stream and a buffer for each, which with their
// collection adds a third to the time of a game log. So the usual file goes through one stream's native handle into one
// buffer. Node does not document the handle, so all else, a damaged file included, is left to `gunzipSync`.
import { constants, createGunzip, type Gunzip, gunzipSync } from 'node:zlib';

type Stretch = [bytes: Buffer, from: number, length: number];
type Engine = Gunzip & {
  readonly _handle?: { reset?(): void; writeSync?(...args: [flush: number, ...Stretch, ...Stretch]): void };
  /** The room that is left in the output, and the input that is left over. */
  readonly _writeState?: Uint32Array;
};

const output = Buffer.allocUnsafeSlow(2 ** 18);
let engine: Engine | undefined;

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

function intoOutput(bytes: Buffer): Buffer | undefined {
  if (!engine || engine.destroyed) engine = createGunzip().on('error', () => {});
  const { _handle: handle, _writeState: left } = engine;
  if (!handle?.reset || !handle.writeSync || !left) return undefined;
  handle.reset();
  handle.writeSync(constants.Z_FINISH, bytes, 0, bytes.length, output, 0, output.length);
  const isWhole = !engine.destroyed && left[0] > 0 && left[1] === 0;
  return isWhole ? output.subarray(0, output.length - left[0]) : undefined;
}

/** The result is valid until the next call. */
export function gunzip(bytes: Buffer, maxOutputLength: number): Buffer {
  const statedLength = bytes.length > 4 ? bytes.readUInt32LE(bytes.length - 4) : 0;
  return (statedLength < output.length && intoOutput(bytes)) || gunzipSync(bytes, { maxOutputLength });
}
