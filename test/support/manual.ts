// The manual's pages, and the blocks of code in them.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from './command.js';

export const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');

export const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`),
  ...readdirSync(join(ROOT, 'packages')).map((name) => `packages/${name}/README.md`),
].filter((page) => page.endsWith('.md') && existsSync(join(ROOT, page)));

const BLOCK = /^ *```(\w*)\n([^]*?)^ *```/gm;

export const proseOf = (page) => read(page).replace(BLOCK, '');

export const blocksOf = (page) =>
  [...read(page).matchAll(BLOCK)].map(([, language, code]) => ({ language, code }));

/** One for each command, without comments. */
export const linesOf = (script) =>
  script
    .replaceAll('\\\n', ' ')
    .split('\n')
    .map((line) => line.replace(/(^|\s)#.*/, '').trim())
    .filter(Boolean);

export const shellLinesOf = (page) =>
  blocksOf(page).flatMap(({ language, code }) => (language === 'sh' ? linesOf(code) : []));

/** What `millrace` is given by `nx run` with these words, of which the first is PROJECT:TARGET. */
export function argumentsOfTarget([name, ...words]) {
  const [project, target] = name.split(':');
  const { targets } = JSON.parse(read('packages', project, 'package.json')).nx;
  expect(Object.keys(targets), name).toContain(target);
  return [...targets[target].options.words, ...words];
}
