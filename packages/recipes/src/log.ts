// Nothing in this package prints. What it infers, doubts or waits for goes to the caller's log.
export interface ProgressBar {
  /** `total` may be infinite. `describe` is called only when the bar is drawn. */
  update(done: number, total: number, describe: (seconds: number) => string): void;
  clear(): void;
}

/** `console` is one. */
export interface Log {
  info(message: string): void;
  warn(message: string): void;
  readonly progress?: (task: string) => ProgressBar;
}

export const SILENT: Log = { info() {}, warn() {} };
