#!/usr/bin/env node
import { existsSync } from 'node:fs';
import { compiled, isCheckout } from './locate.js';

// Node opens its debugger on SIGUSR1. Once it has had a listener, the signal ends the process as it does any other.
process.on('SIGUSR1', () => {}).removeAllListeners('SIGUSR1');

const cli = compiled('cli', 'index.js');
if (existsSync(cli)) {
  const { main } = await import(cli);
  process.exitCode = await main(process.argv.slice(2));
} else {
  const fix = isCheckout
    ? 'Run "npm ci" in its folder'
    : 'An install from git needs scripts: install it again without --ignore-scripts, or from a tarball';
  process.stderr.write(`Error: Millrace's TypeScript has not been compiled. ${fix}.\n`);
  process.exitCode = 2;
}
