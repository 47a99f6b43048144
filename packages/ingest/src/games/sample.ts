import { fromPull, type Players } from '@millrace/core';
import { makeFolder } from '@millrace/core/internal';
import type { Observable } from 'rxjs';
import { onWorkers } from '../worker-pool.js';
import { playersAsked } from './players.js';
import type { SampleTask } from './worker.js';

const GAMES_PER_TASK = 100;

export interface SampleGamesOptions {
  readonly out: string;
  readonly count: number;
  readonly seed?: number;
  /** With `false`, only the events that move points are written, which takes a twentieth of the space. */
  readonly tiles?: boolean;
  /** Four by default. */
  readonly players?: Players;
  readonly threads?: number;
}

/** Writes simulated games as gzipped mjai, one file each, and emits how many are written so far. */
export function sampleGames({
  out,
  count,
  seed = 0,
  tiles = true,
  players: given,
  threads,
}: SampleGamesOptions): Observable<number> {
  return fromPull(async function* (): AsyncGenerator<SampleTask> {
    const players = playersAsked({ players: given });
    await makeFolder(out);
    for (let from = 0; from < count; from += GAMES_PER_TASK) {
      yield { out, seed, tiles, players, from, to: Math.min(count, from + GAMES_PER_TASK) };
    }
  }).pipe(
    onWorkers(
      'games/worker.js',
      async (task, run) => {
        const written = await run<number | object>('sample', task);
        if (typeof written !== 'number') throw Object.assign(new Error(`Cannot write to ${out}`), written);
        return written;
      },
      threads,
    ),
  );
}
