import { evaluateDecagon } from '@millrace/eval';
import { Progress } from '../progress.js';
import { percent } from '../terminal.js';

/** Ranking a large directed graph takes long enough to look like a hang. */
export const evaluateWithProgress: typeof evaluateDecagon = async (model, split, options) => {
  let progress: Progress | undefined;
  function onRanking(done: number, total: number): void {
    progress ??= new Progress('ranking');
    progress.update(done, total, () => `${percent(done / total)} of the edges`);
  }
  try {
    return await evaluateDecagon(model, split, { ...options, onRanking });
  } finally {
    progress?.clear();
  }
};
