// Notices values that pile up where nothing makes their source wait. A count alone cannot tell: a million numbers are
// harmless, a filter's are not kept, and a hundred batches may fill the memory.
import { getHeapStatistics } from 'node:v8';
import { UserError } from './errors.js';

const HARMLESS_LENGTH = 16;
const MOST_MEGABYTES = 512;

function megabytesInUse(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return (used_heap_size + external_memory) / 2 ** 20;
}

/** A function that is told a backlog's length, and throws if memory has grown too far since it was last short. */
export function backlogGuard(): (length: number) => void {
  let least = Infinity;
  return (length) => {
    if (length <= HARMLESS_LENGTH) return void (least = Infinity);
    const now = megabytesInUse();
    least = Math.min(least, now);
    if (now - least <= MOST_MEGABYTES) return;
    throw new UserError(
      `A stream has run ${length} values and over ${MOST_MEGABYTES} MB ahead of its consumer, as operators such as concatMap, delay and zip ` +
        'cannot make a source wait. Make sources with fromPull, do asynchronous work in pacedMap, and join sources with toPull in a pullStage.',
    );
  };
}
