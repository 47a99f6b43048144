// Seeded damage to a file's bytes, for the property that each of our parsers must have.
import fc from 'fast-check';
import { expect } from 'vitest';

/** Sizes and counts at their extremes, in binary and as text, and the punctuation of the text formats. */
const PIECES = [
  ...[
    '\xff\xff\xff\xff',
    '\xff\xff\xff\x7f',
    '\x7f\xff\xff\xff',
    '\0\0\0\x40',
    '\x40\0\0\0',
    '\0\0\0\0',
    '\0',
  ],
  ...['999999999', '1e99', '-', '', ...'"[]{}<>,\n'],
].map((text) => Buffer.from(text, 'latin1'));
const MOST_NEW_MEMORY = 2 ** 27;
/** What the engine says when a parser has believed a damaged size. */
const SYMPTOMS = /allocation failed|Invalid (typed )?array|Invalid string length|call stack/i;

/** `head` is how many of the first bytes say what the rest means. Most edits go there. */
function damaged(bytes, head) {
  const place = fc.oneof({ arbitrary: fc.nat(head - 1), weight: 3 }, fc.nat(bytes.length - 1));
  const piece = fc.oneof(fc.constantFrom(...PIECES), fc.uint8Array({ minLength: 1, maxLength: 1 }));
  const edits = fc.array(fc.tuple(place, piece, fc.option(fc.nat(3), { freq: 2 })), { maxLength: 2 });
  return fc.noBias(fc.tuple(edits, fc.option(place, { freq: 2 }), fc.boolean())).map(([list, cut, isCut]) => {
    const edit = (whole, [at, put, drop]) =>
      Buffer.concat([whole.subarray(0, at), put, whole.subarray(at + (drop ?? put.length))]);
    const edited = list.reduce(edit, bytes);
    return isCut || list.length === 0 ? edited.subarray(0, cut ?? -1) : edited;
  });
}

/** `read` either succeeds or throws a `UserError`, and takes little memory. Some of the damage must be noticed. */
export async function expectToSurviveDamage(content, read, { runs = 200, head = content.length } = {}) {
  const bytes = Buffer.from(content);
  await read(bytes);
  let refused = 0;
  async function check(changed) {
    const before = process.memoryUsage().arrayBuffers;
    try {
      await read(changed);
    } catch (error) {
      if (error.name !== 'UserError' || SYMPTOMS.test(error.message)) throw error;
      refused++;
    }
    expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(MOST_NEW_MEMORY);
  }
  await fc.assert(fc.asyncProperty(damaged(bytes, head), check), {
    seed: 1,
    numRuns: runs,
    endOnFailure: true,
  });
  expect(refused).toBeGreaterThan(runs / 10);
}
