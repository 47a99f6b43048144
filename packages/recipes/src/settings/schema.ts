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

/** `--set model.hidden=512` is a list of one. */
export const listOf = <Item extends z.ZodType>(
  item: Item,
  least: number,
  most: number,
): z.ZodType<z.output<Item>[]> => z.preprocess((value) => [value].flat(), z.array(item).min(least).max(most));

export const dropoutRate = z.number().min(0).lt(1);
