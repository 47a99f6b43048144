#!/usr/bin/env node
import { existsSync } from 'node:fs';
import { compiled, isCheckout } from './locate.js';

// Node opens its debugger on SIGUSR1. Once it has had a listener, the signal ends the process as it does any other.
process.on('SIGUSR1', () => {}).removeAllListeners('SIGUSR1');

const cli = compiled('cli', 'index.js');
// As `engines` says, which npm only warns of.
const [major, minor] = process.versions.node.split('.').map(Number);
if (!(major > 22 || (major === 22 && minor >= 12) || (major === 20 && minor >= 19))) {
  process.stderr.write(
    `Error: this is Node ${process.versions.node}. Millrace needs 22.12 or later, or a Node 20 from 20.19 on.\n`,
  );
  process.exitCode = 2;
} else if (existsSync(cli)) {
  const { main } = await import(cli);
  process.exitCode = await main(process.argv.slice(2));
} else {
  const fix = isCheckout
    ? 'Run "npm ci" in its folder'
    : 'An install from git needs scripts: install it again without --ignore-scripts, or from a tarball';
  process.stderr.write(`Error: Millrace's TypeScript has not been compiled. ${fix}.\n`);
  process.exitCode = 2;
}
