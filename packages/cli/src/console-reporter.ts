// A run on the terminal: a line for each validation, and progress in between.
import type { Metrics } from '@millrace/eval';
import type { FitEvent } from '@millrace/recipes';
import { defer, finalize, type MonoTypeOperatorFunction, tap } from 'rxjs';
import { Progress } from './progress.js';
import { count, counted, say, warn } from './terminal.js';

/** The loss that is shown is a running mean of about this many steps, or of this share of a short run. */
const SMOOTHING = { steps: 20, share: 0.05 };

function listed(side: string, metrics: Metrics): string {
  const figures = Object.entries(metrics).map(([name, value]) => `${name} ${value.toFixed(4)}`);
  return figures.length > 0 ? `  ${side} ${figures.join(' ')}` : '';
}

export function consoleReporter(unit: string): MonoTypeOperatorFunction<FitEvent> {
  return (events) =>
    defer(() => {
      let progress = new Progress('train');
      let [first, total, samples, loss] = [0, Infinity, 0, NaN];
      const position = (step: number): string =>
        `step ${count(step)}${Number.isFinite(total) ? `/${count(total)}` : ''}`;

      function lineFor(event: FitEvent): string | undefined {
        switch (event.type) {
          case 'start':
            [first, total, progress] = [event.step, event.totalSteps, new Progress('train')];
            if (first >= total && first > 0)
              return `The run already has ${counted(first, 'step')}. Raise --steps to train it further, or name a new --out.`;
            if (event.savedAt)
              return `Resuming at ${position(first)}, saved ${new Date(event.savedAt).toLocaleString()}.`;
            return Number.isFinite(total)
              ? `Training to step ${count(total)}.`
              : 'Training until interrupted; Ctrl-C saves.';
          case 'notice':
            return event.message;
          case 'validation':
            return `${position(event.step)}${listed('train', event.train)}${listed('val', event.val)}  lr ${event.lr.toExponential(1)}`;
          case 'end':
            if (event.reason === 'stopped-early')
              return `Stopped early at ${position(event.step)}: the monitored value no longer improves.`;
            return event.reason === 'interrupted'
              ? `Interrupted and saved at ${position(event.step)}. Run the same command again to resume.`
              : undefined;
          default:
            return undefined;
        }
      }

      function show(event: FitEvent): void {
        if (event.type === 'step') {
          samples += event.samples;
          const span = Math.max(1, Math.min(SMOOTHING.steps, SMOOTHING.share * total));
          loss = Number.isNaN(loss) ? event.loss : loss + (event.loss - loss) / span;
          const describe = (seconds: number): string =>
            `${position(event.step)}, loss ${loss.toFixed(3)}, ${count(samples / seconds)} ${unit}/s`;
          return progress.update(event.step - first, total - first, describe, event.step / total);
        }
        const line = event.type === 'warning' ? event.message : lineFor(event);
        if (line === undefined) return;
        progress.clear();
        (event.type === 'warning' ? warn : say)(line);
      }

      return events.pipe(
        tap(show),
        finalize(() => progress.clear()),
      );
    });
}
