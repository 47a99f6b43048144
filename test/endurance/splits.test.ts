// Splits follow content, on more histories of the inputs than `npm test` has time for.
import { test } from 'vitest';
import { expectSplitsToFollowContent } from '../../packages/ingest/src/testing/split-property.js';
import { SUBJECTS } from '../../packages/ingest/src/testing/split-subjects.js';

test.each(Object.keys(SUBJECTS).flatMap((name) => [2, 3].map((seed) => [name, seed])))(
  '%s: splits follow content (seed %i)',
  (name, seed) => expectSplitsToFollowContent(SUBJECTS[name], seed),
);
