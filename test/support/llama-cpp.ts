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

/** llama-simple is greedy, and shows special tokens. llama-completion may exit before it has printed all of its text. */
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
  const theirs = await llamaCpp('simple', '-m', gguf, '-n', tokens, prompt);
  // predict holds back a character that is unfinished at the end.
  const finished = (written) => written.replace(/[\s\ufffd]+$/, '').trimStart();
  expect(finished(text).length).toBeGreaterThan(prompt.length);
  expect(finished(theirs.replace(/^(<s>|<\|\w+\|>)/, ''))).toBe(finished(text));
}
