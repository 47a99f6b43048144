// Lets `train.monitor` be any figure of a recipe's evaluation, also one that its periodic validation does not give.
import { UserError } from '@millrace/core';
import { flatten } from '@millrace/core/internal';
import { isCountName } from '@millrace/eval/internal';
import type { Evaluation } from '@millrace/eval';
import type { Metrics } from '@millrace/models';
import { partsOfMonitor, type Validator } from '@millrace/train/internal';

const MOST_LISTED = 30;

/** By dotted name, such as `per_class.fraud.recall`. */
function figuresOf({ metrics }: Evaluation): Metrics {
  return Object.fromEntries(
    [...flatten({ ...metrics, baseline: undefined })].filter(
      (figure): figure is [string, number] => typeof figure[1] === 'number' && !isCountName(figure[0]),
    ),
  );
}

function unknownFigure(monitor: string, figures: Metrics): UserError {
  const names = Object.keys(figures).sort((a, b) => Number(a.includes('.')) - Number(b.includes('.')));
  const rest = names.length > MOST_LISTED ? ` and ${names.length - MOST_LISTED} more` : '';
  return new UserError(
    `train.monitor cannot be ${monitor}: the val metrics are ${names.slice(0, MOST_LISTED).join(', ')}${rest}.`,
  );
}

/** Where `validate` lacks the monitored figure, it is taken from `evaluate`, which scores the whole split. */
export function withMonitored(
  validate: Validator,
  monitor: string,
  evaluate: (signal: AbortSignal) => Promise<Evaluation>,
): Validator {
  const { side, name } = partsOfMonitor(monitor);
  if (side === 'train') return validate;
  return async (batches, signal, ranks) => {
    const periodic = await validate(batches, signal, ranks);
    if (Object.hasOwn(periodic, name)) return periodic;
    let figures: Metrics;
    try {
      figures = figuresOf(await evaluate(signal));
    } catch (error) {
      // The trainer drops the result of an interrupted validation, and saves.
      if (signal.aborted) return periodic;
      throw error;
    }
    if (!Object.hasOwn(figures, name)) throw unknownFigure(monitor, { ...periodic, ...figures });
    return { ...periodic, [name]: figures[name] };
  };
}
