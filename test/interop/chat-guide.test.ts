// The guide's own commands at their full length, on TinyStories from the folder that MILLRACE_DATA names.
import { copyFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'vitest';
import { MILLRACE, ROOT, run } from '../support/command.js';
import { longTest } from '../support/long.js';
import { shellLinesOf } from '../support/manual.js';
import { scratch } from '../support/scratch.js';

const TEN_MINUTES = 600_000;

longTest(
  'the guide ends in a model that answers, here and in llama.cpp, and stops',
  { timeout: TEN_MINUTES },
  async () => {
    const { MILLRACE_DATA, MILLRACE_LLAMA_CPP, PATH } = process.env;
    const cwd = scratch();
    copyFileSync(join(MILLRACE_DATA, 'text', 'tinystories', 'tinystories_val.txt'), join(cwd, 'stories.txt'));
    symlinkSync(join(ROOT, 'examples'), join(cwd, 'examples'));
    const printed = [];
    for (const line of shellLinesOf('docs/chat.md')) {
      const script = `${line.replace('npx millrace', '"$@"')} </dev/null`;
      const env = { PATH: [PATH, MILLRACE_LLAMA_CPP].join(delimiter) };
      const { status, stdout, stderr } = await run([script, 'bash', ...MILLRACE], {
        command: ['bash', '-c'],
        cwd,
        env,
      });
      expect(status, `${line}\n${stderr}`).toBe(0);
      printed.push(stdout);
    }
    expect(printed.at(-3)).toBe('The kite is blue.');
    expect(printed.at(-1)).toMatch(/It was in the shop\.\s+\[ Prompt:/);
  },
);
