// The original's line at the end of each training epoch, with the mean loss where it has the sum.
import type { Reporter } from '@millrace/train';
import { defer, tap } from 'rxjs';
import type { Log } from '../log.js';

/** As Python prints a float. */
function pythonFloat(value: number): string {
  if (Number.isNaN(value)) return 'nan';
  if (value !== 0 && Math.abs(value) < 1e-4) return value.toExponential().replace(/-(\d)$/, '-0$1');
  return Number.isInteger(value) ? value.toFixed(1) : String(value);
}

/** The rate keeps five significant digits, since five decimals would show a small one as 0. */
export function epochLine(epoch: number, epochs: number, loss: number, lr: number, seconds: number): string {
  const [shownLoss, shownRate] = [loss.toFixed(5), lr.toPrecision(5)].map((text) =>
    pythonFloat(Number(text)),
  );
  const total = Number.isFinite(epochs) ? epochs : -1;
  return `TRAIN [epoch: ${epoch}/${total}] || train_loss: ${shownLoss} || lr: ${shownRate} || time: ${seconds.toFixed(1)} secs.`;
}

export function epochLines(stepsPerEpoch: number, log: Log): Reporter {
  return (events) =>
    defer(() => {
      let [totalSteps, lastEvent, milliseconds] = [0, 0, 0];
      return events.pipe(
        tap((event) => {
          if (event.type === 'start') totalSteps = event.totalSteps;
          // Validation and saving end in events of their own, and so are not counted.
          if (event.type === 'step') milliseconds += performance.now() - lastEvent;
          if (event.type === 'epoch') {
            const epochs = event.epoch + 1 + Math.ceil((totalSteps - event.step) / stepsPerEpoch);
            log.info(epochLine(event.epoch, epochs, event.train.loss ?? NaN, event.lr, milliseconds / 1000));
            milliseconds = 0;
          }
          lastEvent = performance.now();
        }),
      );
    });
}
