// The evaluation that a report shows for a run: of its best checkpoint, as `eval` would print it.
import { UserError } from '@millrace/core';
import type { Checkpoint } from '@millrace/train';
import { NothingUnseen, type Scored } from '../held-out/unseen.js';
import { warn } from '../terminal.js';
import { notesOf } from '../training/earlier-run.js';
import { storedEvaluation } from '../training/stored-evaluation.js';
import { evaluateWeights, withModel } from './network.js';
import { checkpointOfRun } from './open.js';

/** A run's curves are worth a page even if its data is gone. What it stored at its end is then shown, if anything. */
export async function evaluationOfRun(
  path: string,
): Promise<{ checkpoint: Checkpoint; evaluation?: Scored }> {
  const checkpoint = await checkpointOfRun(path);
  const stored = await storedEvaluation(path, checkpoint.path);
  if (stored?.held_out || notesOf(checkpoint).data === undefined) return { checkpoint, evaluation: stored };
  try {
    const known = await withModel({ path, state: checkpoint, checkpoint });
    return { checkpoint, evaluation: await evaluateWeights(known, 'val') };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const last = await checkpointOfRun(path, { last: true, quiet: true });
    const evaluation = error instanceof NothingUnseen ? undefined : await storedEvaluation(path, last.path);
    const shown = evaluation
      ? 'with the evaluation that it stored for its last step'
      : 'without its evaluation';
    warn(`${path} is shown ${shown}. ${error.message}`);
    return { checkpoint: evaluation ? last : checkpoint, evaluation };
  }
}
