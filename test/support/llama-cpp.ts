// llama.cpp's command-line programs, as the judge of our GGUF files.
import { join } from 'node:path';
import { readTokenizer } from '@millrace/ingest';
import { expect } from 'vitest';
import { json, run } from './command.js';
import { scratch, scratchFile } from './scratch.js';

export async function llamaCpp(program, ...args) {
  const folder = process.env.MILLRACE_LLAMA_CPP;
  if (!folder) throw new Error('Set MILLRACE_LLAMA_CPP=$(tools/setup-llama-cpp.sh).');
  const { status, stdout, stderr } = await run(args, { command: [join(folder, `llama-${program}`)] });
  expect(status, stderr).toBe(0);
  return stdout;
}

export async function ggufOf(weights, ...flags) {
  const out = join(scratch(), 'model.gguf');
  await json(['export', weights, '--format', 'gguf', '--out', out, ...flags]);
  return out;
}

/** `tokenizer` is a name for `readTokenizer`. */
export async function expectSameIds(gguf, tokenizer, text) {
  const ours = await readTokenizer(tokenizer);
  const ids = await llamaCpp('tokenize', '-m', gguf, '--ids', '--no-escape', '-f', scratchFile('text', text));
  expect(JSON.parse(ids)).toEqual([...(ours.addsBos ? [ours.start] : []), ...ours.encode(text)]);
}

export const GREEDY = ['--temp', 0, '--threads', 1, '--no-warmup'];

/** With a float32 cache, as ours is. */
export async function expectSameText(gguf, weights, prompt, tokens = 15) {
  const { text } = await json([
    'predict',
    weights,
    '--prompt',
    prompt,
    '--temperature',
    0,
    '--max-tokens',
    tokens,
  ]);
  const exact = ['-ctk', 'f32', '-ctv', 'f32', '-fa', 'off'];
  const theirs = await llamaCpp(
    'completion',
    '-m',
    gguf,
    '-p',
    prompt,
    '-n',
    tokens,
    '-no-cnv',
    ...GREEDY,
    ...exact,
  );
  expect(text.length).toBeGreaterThan(prompt.length);
  expect(theirs.replace(' [end of text]', '').trim()).toBe(text.trim());
}
