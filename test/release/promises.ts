// A snapshot that can only grow: `npm run snapshot` records new lines, and refuses to drop or change one.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';

export const isRecording = process.env.npm_lifecycle_event === 'snapshot';

export function expectPromisesKept(name, lines) {
  const path = new URL(`snapshot/${name}.txt`, import.meta.url);
  const promised = existsSync(path) ? readFileSync(path, 'utf8').split(/\r?\n/).filter(Boolean) : [];
  const without = (some, others) => some.filter((line) => !others.includes(line));
  expect(without(promised, lines), `snapshot/${name}.txt promises what is gone or changed`).toEqual([]);
  if (isRecording) {
    mkdirSync(new URL('.', path), { recursive: true });
    writeFileSync(path, `${[...new Set(lines)].join('\n')}\n`);
  } else expect(without(lines, promised), 'new: "npm run snapshot" promises them for good').toEqual([]);
}
