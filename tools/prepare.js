// What npm runs before it packs Millrace, also in the clone that it makes for an install from git.
//
// npm readies that clone with the flags of the install that wants it. Under --global it therefore installs the clone
// itself globally, in place of its dependencies. This file repairs both effects, and `bundleDependencies` in
// package.json makes npm wait for it: a package that has any is unpacked before the others.
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';

const run = (command) => execSync(command, { stdio: ['ignore', process.stderr, process.stderr] });

// `npx millrace` in a checkout links it, which runs this too.
if (process.env.npm_command === 'exec' && existsSync('bundle')) process.exit();

if (!existsSync(join('node_modules', 'typescript')))
  run(
    'npm ci --global=false --location=project --prefix=. --install-links=false --include=dev --ignore-scripts',
  );
run('tsc --build');
await import('./bundle.js');

// The link would take the unpacked files into the clone, which npm then deletes.
const installed = join(process.env.npm_config_global_prefix ?? '', 'lib', 'node_modules', 'millrace');
const isAboutToBePacked =
  basename(process.cwd()).startsWith('git-clone') && !('_PACOTE_NO_PREPARE_' in process.env);
if (isAboutToBePacked && existsSync(installed) && realpathSync(installed) === process.cwd()) {
  unlinkSync(installed);
  mkdirSync(installed);
}
