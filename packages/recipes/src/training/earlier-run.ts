// What a run's last checkpoint tells a later command.
import { unlessThrown } from '@millrace/core/internal';
import { type Checkpoint, latestCheckpoint } from '@millrace/train';
import { DamagedCheckpoint } from '@millrace/train/internal';
import { z } from 'zod';

/** What `fit` stores in a checkpoint. A run made with the trainer alone has none of it. */
const notesSchema = z
  .object({
    data: z.string().optional(),
    /** The same from the run's folder, for when both have moved. */
    data_from_run: z.string().optional(),
    /** What --init named, also from the run's folder, or nothing. The first release did not note it. */
    init: z.array(z.string()).optional(),
    /** Where the frozen weights of a LoRA run are, also from the run's folder. */
    base: z.string().optional(),
    base_from_run: z.string().optional(),
    settings: z.looseObject({}).default({}),
    /** The original tool's weights file, if the run was started with that tool's config. */
    original_weights: z.string().optional(),
  })
  .catch({ settings: {} });
export type Notes = z.output<typeof notesSchema>;

export type Recorded = Pick<Checkpoint, 'path' | 'record'>;

export const notesOf = (checkpoint?: Pick<Checkpoint, 'record'>): Notes =>
  notesSchema.parse(checkpoint?.record.notes);

/** `undefined` also if all are damaged, which is for the trainer to report unless there is a way round it. */
export async function usableCheckpoint(run: string): Promise<Checkpoint | undefined> {
  return (await unlessThrown(DamagedCheckpoint, latestCheckpoint(run)))?.checkpoint;
}
