// Somebody else's project, outside the checkout.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from '#support/command';
import { scratch } from '#support/scratch';
import { expect } from 'vitest';

/** Fails unless the program succeeds. */
export async function succeed(program, args, options) {
  const result = await run(args, { command: [program], ...options });
  expect(result.status, result.stdout + result.stderr).toBe(0);
  return result;
}

export const npm = (cwd, ...args) =>
  succeed('npm', [...args, '--prefer-offline', '--no-audit', '--no-fund'], { cwd });

export function newProject() {
  const folder = scratch();
  writeFileSync(join(folder, 'package.json'), '{ "private": true, "type": "module" }');
  return folder;
}

/** The tarballs that `npm pack` makes of the checkout, by their packages' names. */
export async function pack(...flags) {
  const folder = scratch();
  const { stdout } = await npm(ROOT, 'pack', '--json', '--pack-destination', folder, ...flags);
  const packed = Object.values(JSON.parse(stdout));
  return Object.fromEntries(packed.map(({ name, filename }) => [name, join(folder, filename)]));
}

/** What a tarball holds that is not a program's text, its types or its manual. */
export function straysIn(tarball) {
  const paths = execFileSync('tar', ['-tzf', tarball], { encoding: 'utf8' }).trim().split('\n');
  const isWanted = (path) => /(\.(js|d\.ts|cc|h|ptx\.br|md|png|svg)|\/package\.json|\/LICENSE)$/.test(path);
  return paths
    .filter((path) => !path.includes('/node-api-headers/'))
    .filter((path) => !isWanted(path) || /\.test\.|\/(testing|fixtures|build)\//.test(path));
}
