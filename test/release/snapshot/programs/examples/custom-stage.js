// A stage of your own between reading logs and writing shards: it keeps the games that nobody ended below zero.
//
//   npx millrace sample games --count 200 --out logs
//   node examples/custom-stage.js logs data/solvent
import { pullStage } from '@millrace/core';
import { readGames, writeGames } from '@millrace/ingest';
import { lastValueFrom } from 'rxjs';

/** @typedef {import('@millrace/core').Game | import('@millrace/ingest').Skipped} Item */

/**
 * A stage is an async generator. It may await, hold state, and yield any number of values for each that it takes;
 * the reader waits for it, and it waits for the writer.
 * @param {AsyncIterable<Item>} items
 */
async function* solventGames(items) {
  let dropped = 0;
  for await (const item of items) {
    // Files that could not be read pass through, and are listed beside the manifest.
    if ('reason' in item || item.finalScores.every((score) => score >= 0)) yield item;
    else dropped++;
  }
  console.log(`Dropped ${dropped} games.`);
}

const [logs, out] = process.argv.slice(2);
const { rows } = await lastValueFrom(readGames([logs]).pipe(pullStage(solventGames), writeGames({ out })));
console.log(`Wrote ${rows.train + rows.val} games to ${out}.`);
