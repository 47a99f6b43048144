// What npm runs before it packs Millrace, also for an install from git.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const run = (command) => execSync(command, { stdio: ['ignore', process.stderr, process.stderr] });

// npm prepares a clone with the flags of the install that wants it, so under --global it gets no dependencies.
if (process.env.npm_config_global === 'true' && !existsSync('node_modules')) {
  if ('_PACOTE_NO_PREPARE_' in process.env && process.env.npm_config_install_links !== 'true') {
    console.error('Add --install-links: without it, npm links the command to a clone that it then deletes.');
    process.exit(1);
  }
  run('npm ci --global=false --prefix=. --install-links=false --include=dev --ignore-scripts');
}
run('tsc --build');
await import('./bundle.js');
