// Graphs, tables, images and pairs are split by content, whatever is done to their files between conversions.
// The endurance tests have more seeds, and pairs from images.
import { test } from 'vitest';
import { expectSplitsToFollowContent } from './testing/split-property.js';
import { SUBJECTS } from './testing/split-subjects.js';

test.each(['an undirected graph', 'a table', 'images', 'pairs of vectors'])(
  '%s: splits follow content',
  (name) => expectSplitsToFollowContent(SUBJECTS[name], 1),
);
