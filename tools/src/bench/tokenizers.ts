// Learning a BPE and encoding with it, beside Hugging Face's Rust library called from Python.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { appendFileSync, copyFileSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Args, type Benchmarks, cached, fresh, millrace, runJson } from './harness.js';
import { pythonCommand, row } from './peer.js';

const [DOCUMENTS, DOCUMENT_WORDS, LEXICON, VOCABULARY] = [6000, 300, 1e6, 32_768];
const LETTERS = {
  latin: 'eeettaaooiinnsshrdlucmwfgypbvké',
  chinese: '的一是不了人我在有他这中大来上国个到说们水车',
};

/** Words follow Zipf's law, as those of real text do, so that a cache of words keeps meeting new ones. */
function simulatedText(): string {
  const pick = (letters: string): string => letters[Math.floor(Math.random() * letters.length)];
  const words: string[] = [];
  function word(): string {
    const rank = Math.floor(LEXICON ** (Math.random() ** 1.3));
    const letters = rank % 20 === 0 ? LETTERS.chinese : LETTERS.latin;
    words[rank] ??= Array.from({ length: 2 + Math.log(rank) * 0.6 }, () => pick(letters)).join('');
    return words[rank] + (Math.random() < 0.12 ? pick('.,,') : '');
  }
  return cached('zipf.jsonl', (path) => {
    for (let i = 0; i < DOCUMENTS; i++)
      appendFileSync(
        path,
        `${JSON.stringify({ text: Array.from({ length: DOCUMENT_WORDS }, word).join(' ') })}\n`,
      );
  });
}

function converted(threads: number, ...flags: Args): { seconds: number; tokens: number; tokenizer: string } {
  const out = fresh('shards');
  const args = ['tokens', simulatedText(), '--out', out, '--val-share', 0, '--threads', threads, ...flags];
  const { seconds, rows } = millrace<{ rows: { train: number } }>('convert', ...args);
  const { assets } = JSON.parse(readFileSync(join(out, 'manifest.json'), 'utf8')) as {
    assets: { tokenizer: { path: string } };
  };
  return { seconds, tokens: rows.train, tokenizer: join(out, assets.tokenizer.path) };
}

const learnt = (threads: number): ReturnType<typeof converted> =>
  converted(threads, '--tokenizer', 'bpe', '--vocab-size', VOCABULARY);

const peer = <Answer>(
  threads: number,
  task: string,
  setting: string | number,
): Answer & { elapsed: number } =>
  runJson(...pythonCommand('tokenizers_peer.py', [task, simulatedText(), setting]), {
    RAYON_NUM_THREADS: String(threads),
  });

const rates = (ours: number, theirs: number): [number, number] => {
  const kilobytes = statSync(simulatedText()).size / 1000;
  return [kilobytes / ours, kilobytes / theirs];
};

export const tokenizerBenchmarks: Benchmarks = {
  // We have no command that only trains: a conversion also encodes the text and writes shards.
  'bpe-train'({ threads, turns }) {
    const measured = Array.from({ length: turns }, () => {
      const [ours, training] = [learnt(threads), peer<{ merges: string[][] }>(threads, 'train', VOCABULARY)];
      const { model } = JSON.parse(readFileSync(ours.tokenizer, 'utf8')) as { model: { merges: string[][] } };
      deepStrictEqual(model.merges, training.merges);
      const both = training.elapsed + peer(threads, 'encode', ours.tokenizer).elapsed;
      return [rates(ours.seconds, both), rates(ours.seconds, training.elapsed)];
    });
    console.table({
      'kB/s, beside training and encoding': row(measured.map(([both]) => both)),
      'beside training alone': row(measured.map(([, alone]) => alone)),
    });
  },
  tokenize({ threads, turns }) {
    const tokenizer = cached('zipf-tokenizer.json', (path) => copyFileSync(learnt(threads).tokenizer, path));
    const measured = Array.from({ length: turns }, () => {
      const ours = converted(threads, '--tokenizer', tokenizer);
      const theirs = peer<{ tokens: number }>(threads, 'encode', tokenizer);
      strictEqual(ours.tokens, theirs.tokens);
      return rates(ours.seconds, theirs.elapsed);
    });
    console.table({ 'tokenize, kB/s': row(measured) });
  },
};
