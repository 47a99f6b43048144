const NEEDS_BROWSER = 'needs a browser';
const EXPECTS_A_LACK = 'expects an error for what tfjs lacks and we have';

/** The start of a test's full name, the kind of exclusion, and its cause. */
// prettier-ignore
export const EXCLUSIONS = [
  ['fromPixels > ', NEEDS_BROWSER, 'It reads images, canvases and videos.'],
  ['draw on canvas context > ', NEEDS_BROWSER, 'It draws on a canvas.'],
  ['depthwiseConv2d gradients > throws error on dilations > 1', EXPECTS_A_LACK, 'stock/layers.test.ts checks the gradient that we give.'],
];
