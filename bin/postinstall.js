// Compiles the kernels: this processor's in an installed copy, and all of them in a checkout, for the tests.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { compiled, isCheckout } from './locate.js';

const build = compiled('tensor', 'native/build.js');

// npm sets this in the clone that it packs for an install from git, where kernels would be thrown away.
const isOnlyPacked = '_PACOTE_NO_PREPARE_' in process.env;
// `npx millrace` in a checkout links it, which runs this too.
const isOnlyLinked = isCheckout && process.env.npm_command === 'exec';
if (isOnlyPacked || isOnlyLinked) process.exit();

if (isCheckout) process.exitCode = spawnSync('npm run build', { shell: true, stdio: 'inherit' }).status ?? 1;
else if (existsSync(build)) await import(build);
