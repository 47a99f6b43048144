// A simulated polypharmacy graph in SNAP's layout. Each drug acts on one pathway of genes, and each side effect
// arises between certain pairs of pathways, so there is more to learn than the drugs' degrees.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fromPull, randomFor } from '@millrace/core';
import { makeFolder } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import type { SampleOptions } from '../conversion/request.js';

const [PATHWAYS, GENES_PER_PATHWAY, PAIRS_PER_EFFECT, CAUSES_PER_EFFECT] = [8, 25, 1000, 5];
const [TARGETS_PER_DRUG, LINKS_PER_GENE, NOISE] = [3, 4, 0.05];

/** Writes `count` rows of drug pairs, with proteins, targets and drug features to match, and emits the count. */
export function sampleGraph({ out, count, seed = 0 }: SampleOptions): Observable<number> {
  return fromPull(async function* () {
    const random = randomFor(seed, 'simulated graph');
    const effects = Math.max(1, Math.floor(count / PAIRS_PER_EFFECT));
    const drugsPerPathway = 24 + Math.ceil(Math.sqrt(effects));
    const near = (pathway: number): number => (random.float() < NOISE ? random.below(PATHWAYS) : pathway);
    const drug = (pathway: number, place = Math.floor(drugsPerPathway * random.float() ** 1.5)): string =>
      `SIMULATED-D${pathway * drugsPerPathway + place}`;
    const gene = (pathway: number, place = random.below(GENES_PER_PATHWAY)): string =>
      `SIMULATED-G${pathway * GENES_PER_PATHWAY + place}`;
    const times = <T>(length: number, make: (i: number) => T | T[]): T[] =>
      Array.from({ length }, (_, i) => make(i)).flat() as T[];
    const forEach = (
      perPathway: number,
      rows: number,
      make: (pathway: number, place: number) => string,
    ): string[] =>
      times(PATHWAYS * perPathway * rows, (i) => make(i % PATHWAYS, Math.floor(i / PATHWAYS) % perPathway));

    function pairsOf(effect: number): string[] {
      const causes = times(2 * CAUSES_PER_EFFECT, () => random.below(PATHWAYS));
      const pairs = new Set<string>();
      while (pairs.size < Math.floor((count + effect) / effects)) {
        const cause = 2 * random.below(CAUSES_PER_EFFECT);
        const [a, b] = [drug(near(causes[cause])), drug(near(causes[cause + 1]))].sort();
        if (a !== b) pairs.add(`${a},${b},SIMULATED-E${effect},simulated side effect ${effect}`);
      }
      return [...pairs];
    }
    const tables = {
      combo: ['STITCH 1,STITCH 2,Polypharmacy Side Effect,Side Effect Name', times(effects, pairsOf)],
      ppi: [
        'Gene 1,Gene 2',
        forEach(GENES_PER_PATHWAY, LINKS_PER_GENE, (p, i) => `${gene(p, i)},${gene(near(p))}`),
      ],
      targets: [
        'STITCH,Gene',
        forEach(drugsPerPathway, TARGETS_PER_DRUG, (p, i) => `${drug(p, i)},${gene(near(p))}`),
      ],
      mono: [
        'STITCH,Individual Side Effect',
        forEach(
          drugsPerPathway,
          TARGETS_PER_DRUG,
          (p, i) => `${drug(p, i)},SIMULATED-M${near(p)}-${random.below(5)}`,
        ),
      ],
    };
    await makeFolder(out);
    for (const [name, lines] of Object.entries(tables))
      await writeFile(join(out, `simulated-${name}.csv`), `${lines.flat().join('\n')}\n`);
    yield count;
  });
}
