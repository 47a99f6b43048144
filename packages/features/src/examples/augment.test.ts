import { expect, test } from 'vitest';
import { augmented } from './augment.js';

/** 2 high, 3 wide, and with pixel p as the channels p, 10 p and 0. */
const image = (pixels) => Uint8Array.from(pixels.flatMap((pixel) => [pixel, 10 * pixel, 0]));
const shape = { height: 2, width: 3, channels: 3 };

test.each([
  [[1, 1, 0], true, [1, 2, 3, 4, 5, 6]],
  [[1, 1, 1], false, [1, 2, 3, 4, 5, 6]],
  [[1, 1, 1], true, [3, 2, 1, 6, 5, 4]],
  [[2, 0, 0], true, [4, 4, 5, 4, 4, 5]],
  [[0, 2, 1], true, [3, 3, 2, 3, 3, 2]],
])('the draws %j, with flip %s, give %j', (draws, flip, expected) => {
  const random = { below: () => draws.shift() };
  expect(augmented(image([1, 2, 3, 4, 5, 6]), shape, { crop: 1, flip }, random)).toEqual(image(expected));
});
