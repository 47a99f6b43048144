// The evaluation that a finished run keeps for its report.
import { basename, join } from 'node:path';
import { readJson, writeDurably } from '@millrace/core/internal';
import { EVALUATION_FILE } from '@millrace/train/internal';
import { z } from 'zod';
import type { Scored } from '../held-out/unseen.js';

const seriesSchema = z.object({
  name: z.string(),
  points: z.array(z.tuple([z.union([z.number(), z.string()]), z.number()])),
  dashed: z.boolean().optional(),
});
const storedSchema = z.object({
  checkpoint: z.string(),
  /** The first release did not leave out rows that were trained on. */
  held_out: z.object({ known: z.boolean(), left_out: z.number() }).optional(),
  metrics: z.looseObject({ loss: z.number(), baseline: z.looseObject({}).optional() }),
  charts: z.array(
    z.object({
      title: z.string(),
      x: z.string(),
      y: z.string(),
      stacked: z.boolean().optional(),
      matrix: z.boolean().optional(),
      series: z.array(seriesSchema),
    }),
  ),
});

export function storeEvaluation(run: string, checkpoint: string, evaluation: Scored): Promise<void> {
  return writeDurably(
    join(run, EVALUATION_FILE),
    JSON.stringify({ checkpoint: basename(checkpoint), ...evaluation }),
  );
}

/** `undefined` unless it is of that checkpoint. */
export async function storedEvaluation(run: string, checkpoint: string): Promise<Scored | undefined> {
  const stored = storedSchema.safeParse(await readJson(join(run, EVALUATION_FILE))).data;
  return stored?.checkpoint === basename(checkpoint) ? stored : undefined;
}
