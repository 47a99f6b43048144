// The time that a run has left, and its results, which are printed as they come.

let budget = Infinity;
export const failures: string[] = [];
/** What there was no time for. */
export const unreached: string[] = [];

/** Starting a process takes about this long. */
const LEAST_MS = 3000;
/** Of the budget, for any one result, so that a hang leaves time for the rest. */
const MOST_SHARE = 1 / 6;

/** Counted from this process's start. */
export function setBudget(minutes: number): void {
  budget = 60_000 * minutes;
}

export const hasTime = (): boolean => budget - performance.now() > LEAST_MS;

/** How many milliseconds to wait for the next result. */
export const patience = (): number =>
  Math.max(1, Math.round(Math.min(MOST_SHARE * budget, budget - performance.now())));

export function note(mark: string, name: string, detail: string): void {
  const seconds = String(Math.round(performance.now() / 1000));
  console.log(`${seconds.padStart(4)} s  ${mark.padEnd(6)}  ${name}: ${detail}`);
}

export function report(name: string, passes: boolean, detail: string): void {
  if (!passes) failures.push(name);
  note(passes ? 'ok' : 'FAILED', name, detail);
}
