// The limit on how far a packed input may unpack. Logs and tables shrink 5 to 50 times, and a run of zeros 1,000 times.
import { Skip } from '../skip.js';

const MOST_GROWTH = 500;
const ALWAYS_ALLOWED_BYTES = 64 * 2 ** 20;

export function overExpanded(packedBytes: number, unpackedBytes: number): Skip | undefined {
  if (unpackedBytes <= Math.max(ALWAYS_ALLOWED_BYTES, MOST_GROWTH * packedBytes)) return undefined;
  return new Skip(
    'too-large',
    `it unpacks to more than the limit of ${MOST_GROWTH} times its size: unpack it first`,
  );
}
