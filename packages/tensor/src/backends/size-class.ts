/** Eight sizes to an octave, so that batches of many sizes share a few pooled buffers. */
export function sizeClassOf(bytes: number): number {
  const step = Math.max(256, 2 ** (Math.floor(Math.log2(bytes)) - 3));
  return Math.max(1, Math.ceil(bytes / step)) * step;
}
