import { convertGames } from '@millrace/ingest';

await convertGames({ inputs: ['logs'], out: 'data/converted', valShare: 0.2 }).forEach((event) => {
  if (event.type === 'done') console.log(event.manifest.rows, event.manifest.skipped);
});
