import { loopSchema, trainerSchema } from '@millrace/train/internal';
import { z } from 'zod';

/** The settings of every model. Each model extends `model` and `data`, and may add tables. */
export const commonSchema = trainerSchema.extend({
  device: z.string().optional(),
  threads: z.int().min(1).max(256).optional(),
  train: loopSchema.extend({ batch_size: z.int().min(1) }),
});
export type CommonSettings = z.output<typeof commonSchema>;

/** These belong to the machine, so a resumed run does not inherit them. */
export const MACHINE_KEYS = ['device', 'threads'];
