// Simulated images: a light shape of random size and place on a noisy ground, in a folder for each shape.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fromPull, randomFor } from '@millrace/core';
import { makeFolder } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import type { SampleOptions } from '../conversion/request.js';

const SIDE = 28;
/** Whether a point is inside, for a shape that reaches from -1 to 1. */
const SHAPES: Record<string, (x: number, y: number) => boolean> = {
  cross: (x, y) => Math.min(Math.abs(x), Math.abs(y)) < 0.3,
  disc: (x, y) => Math.hypot(x, y) < 1,
  ring: (x, y) => Math.abs(Math.hypot(x, y) - 0.8) < 0.2,
  triangle: (x, y) => 2 * Math.abs(x) < y + 1,
};

/** Writes PNG files, and emits how many are written so far. */
export function sampleImages({ out, count, seed = 0 }: SampleOptions): Observable<number> {
  return fromPull(async function* () {
    const { default: sharp } = await import('sharp');
    const shapes = Object.entries(SHAPES);
    for (let index = 0; index < count; index++) {
      const [name, isInside] = shapes[index % shapes.length];
      const random = randomFor(seed, 'shape', index);
      const radius = 6 + 5 * random.float();
      const [left, top] = [0, 1].map(() => (SIDE - 2 * radius) * random.float());
      const pixels = new Uint8Array(SIDE * SIDE).map((_, at) => {
        const [x, y] = [((at % SIDE) - left) / radius - 1, (Math.floor(at / SIDE) - top) / radius - 1];
        return random.below(100) + (Math.max(Math.abs(x), Math.abs(y)) < 1 && isInside(x, y) ? 150 : 0);
      });
      const image = sharp(pixels, { raw: { width: SIDE, height: SIDE, channels: 1 } });
      await makeFolder(join(out, name));
      await writeFile(
        join(out, name, `simulated-${index}.png`),
        await image.toColourspace('b-w').png().toBuffer(),
      );
      yield index + 1;
    }
  });
}
