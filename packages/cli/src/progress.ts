// A progress bar on a terminal, and a plain line now and then anywhere else.
import type { Log } from '@millrace/recipes';
import cliProgress from 'cli-progress';
import { printable, say, warn } from './terminal.js';

const [BAR_EVERY_MS, LINE_EVERY_MS] = [100, 10_000];
const BAR_WIDTH = 16;

function duration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  const [large, small, units] =
    whole < 3600 ? [whole / 60, whole % 60, 'ms'] : [whole / 3600, (whole / 60) % 60, 'hm'];
  return `${Math.floor(large)}${units[0]}${String(Math.floor(small)).padStart(2, '0')}${units[1]}`;
}

export class Progress {
  private readonly isTerminal = process.stderr.isTTY;
  private readonly startedAt = performance.now();
  private shownAt = this.startedAt;
  private bar: cliProgress.SingleBar | undefined;

  constructor(private readonly label: string) {}

  /** `done` of `total` since this began; `total` may be infinite. `describe` is called only when it is shown. */
  update(done: number, total: number, describe: (seconds: number) => string, shareDone = done / total): void {
    const now = performance.now();
    if (now - this.shownAt < (this.isTerminal ? BAR_EVERY_MS : LINE_EVERY_MS)) return;
    this.shownAt = now;
    const seconds = (now - this.startedAt) / 1000;
    const hasEnd = Number.isFinite(total) && done > 0;
    const text = `${printable(describe(seconds))}${hasEnd ? `, ${duration((seconds * Math.max(0, total - done)) / done)} left` : ''}`;
    if (!this.isTerminal) return say(`${this.label}: ${text}`);
    if (!this.bar) {
      const format = `${this.label} ${hasEnd ? '{bar} ' : ''}{text}`;
      // With linewrap, a long line is cut to fit; without it, a kill would leave the terminal's wrapping off.
      const options = {
        format,
        barsize: BAR_WIDTH,
        clearOnComplete: true,
        linewrap: true,
        gracefulExit: false,
      };
      this.bar = new cliProgress.SingleBar(options, cliProgress.Presets.shades_classic);
      this.bar.start(1, shareDone, { text });
    }
    this.bar.update(shareDone, { text });
  }

  /** Takes the bar off the screen, until the next update. */
  clear(): void {
    this.bar?.stop();
    this.bar = undefined;
  }
}

export const TERMINAL: Log = { info: say, warn, progress: (task) => new Progress(task) };
