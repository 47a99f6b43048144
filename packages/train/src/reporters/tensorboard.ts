import { mkdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { flatten } from '@millrace/core/internal';
import { hparamsEnd, hparamsStart, opening, scalar } from './event-file.js';
import { appending, type Reporter } from './reporter.js';

/** Where a series goes: its tag, in a subfolder if `group` is given. */
export interface SeriesPlace {
  readonly group?: string;
  readonly tag: string;
}

export interface TensorBoardOptions {
  /** The metrics that the hparams page shows beside the settings. `loss` unless given. */
  readonly metrics?: readonly string[];
  /** @internal `train/loss`, `val/loss` and so on unless given. */
  readonly placeOf?: (side: 'train' | 'val', metric: string) => SeriesPlace;
  /** @internal Write at every log event (the default), or only at validations. */
  readonly at?: 'log' | 'validation';
}

/** Writes scalars and, from the start of the run, hparams. */
export function tensorBoard(folder: string, options: TensorBoardOptions = {}): Reporter {
  const {
    metrics = ['loss'],
    at = 'log',
    placeOf = (side, metric): SeriesPlace => ({ tag: `${side}/${metric}` }),
  } = options;
  // TensorBoard finds a session's metrics for certain only in the session's own folder.
  const home = placeOf('val', metrics[0]).group;
  return appending((files) => {
    // TensorBoard reads a folder's files in the order of their names.
    const fileName = `events.out.tfevents.${(Date.now() / 1000).toFixed(3)}.${hostname()}.${process.pid}`;
    let firstStep = 0;
    const paths = new Map<string, string>();
    function write(records: Uint8Array, group = ''): void {
      const path = paths.get(group) ?? join(folder, group, fileName);
      if (!paths.has(group)) {
        paths.set(group, path);
        mkdirSync(join(folder, group), { recursive: true });
        files.append(path, opening(firstStep));
      }
      files.append(path, records);
    }
    return (event) => {
      if (event.type === 'start') {
        firstStep = event.loggedThrough + 1;
        const places = metrics.flatMap((metric) => [placeOf('val', metric), placeOf('train', metric)]);
        const tags = places.filter(({ group }) => group === home).map(({ tag }) => tag);
        write(hparamsStart(flatten(event.settings), tags), home);
      } else if (event.type === 'end' && event.reason !== 'interrupted') {
        write(hparamsEnd(), home);
      } else if (event.type === at) {
        write(scalar(event.step, 'lr', event.lr));
        for (const side of ['train', 'val'] as const) {
          for (const [metric, value] of Object.entries(event[side] ?? {})) {
            const { group, tag } = placeOf(side, metric);
            write(scalar(event.step, tag, value), group);
          }
        }
      }
    };
  });
}
