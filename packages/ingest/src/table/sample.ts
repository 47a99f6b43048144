// A simulated table of plants, with numbers, a text column and gaps. Its classes overlap a little.
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { fromPull, randomFor } from '@millrace/core';
import { makeFolder, writeDurably } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import type { SampleOptions } from '../conversion/request.js';

export const SAMPLE_LABEL = 'species';
const SOILS = ['clay', 'loam', 'sand'];
/** Each species' usual height, leaf length and seed weight. */
const SPECIES = { alder: [120, 6, 0.8], birch: [150, 4.5, 0.6], cedar: [100, 4, 1.1] };

function plant(seed: number, row: number): string {
  const random = randomFor(seed, 'plant', row);
  const kind = random.below(SOILS.length);
  const [name, usual] = Object.entries(SPECIES)[kind];
  const spread = (): number => 1 + 0.25 * (random.float() + random.float() + random.float() - 1.5);
  const measured = usual.map((value) => (random.float() < 0.03 ? 'NA' : (value * spread()).toFixed(2)));
  const soil = SOILS[random.float() < 0.5 ? kind : random.below(SOILS.length)];
  return `${[...measured, soil, name].join()}\n`;
}

/** Writes `simulated-plants.csv`, and emits how many rows it has. */
export function sampleTable({ out, count, seed = 0 }: SampleOptions): Observable<number> {
  return fromPull(async function* () {
    await makeFolder(out);
    function* lines(): Generator<string> {
      yield `height_cm,leaf_cm,seed_g,soil,${SAMPLE_LABEL}\n`;
      for (let from = 0; from < count; from += 1000)
        yield Array.from({ length: Math.min(1000, count - from) }, (_, i) => plant(seed, from + i)).join('');
    }
    await writeDurably(join(out, 'simulated-plants.csv'), Readable.from(lines()));
    yield count;
  });
}
