// Packed documents and conversations, from their files to a chat.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { IGNORED_LABEL, openShards } from '@millrace/core';
import { conversationDataset, tokenDataset } from '@millrace/features';
import { convertTokens, readTokenizer, sampleStories, tokenizerOfShards } from '@millrace/ingest';
import { evaluate, fit, llama, loadModel, predict } from '@millrace/recipes';
import { lastValueFrom, toArray } from 'rxjs';
import { beforeAll, expect, test, vi } from 'vitest';
import { present } from '../../packages/cli/src/llama/predictions.js';
import { ROOT } from '../support/command.js';
import { folderOf, scratch } from '../support/scratch.js';

const { tokenizers } = JSON.parse(readFileSync(join(ROOT, 'packages/ingest/fixtures/chat.json'), 'utf8'));
const tokenizer = folderOf({
  'tokenizer.json': JSON.stringify(tokenizers.bytes),
  'generation_config.json': '{ "do_sample": false, "max_new_tokens": 9 }',
});
const all = (stream) => lastValueFrom(stream.pipe(toArray()));
const lines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');
const linesIn = (...path) =>
  readFileSync(join(...path), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

async function converted(files, options) {
  const out = scratch();
  await lastValueFrom(convertTokens({ inputs: [folderOf(files)], out, tokenizer, threads: 1, ...options }));
  return out;
}

const answerTo = (number) => (number % 2 ? 'odd' : 'even');
const exchange = (number) => [
  { role: 'user', content: `${number}` },
  { role: 'assistant', content: answerTo(number) },
];
const RECORDS = [
  { prompt: 'a long one '.repeat(30), response: 'no' },
  { messages: [{ role: 'user', content: 'unanswered' }] },
  { text: 'a document' },
  ...Array.from({ length: 150 }, (_, i) => ({
    messages: [...exchange(i), ...(i % 5 ? [] : exchange(i + 1))],
  })),
];
const SMALL = { model: { dim: 32, n_layers: 1, max_seq_len: 64 }, train: { batch_size: 8 } };

const [stories, base, tuned] = [scratch(), scratch(), scratch()];
let text, chats, events;
beforeAll(async () => {
  await lastValueFrom(sampleStories({ out: stories, count: 30 }));
  text = await converted({}, { inputs: [stories] });
  await lastValueFrom(fit(llama, { data: text, out: base, steps: 2, threads: 1, settings: SMALL }));
  chats = await converted({ 'chats.jsonl': lines(RECORDS) }, { tokenizer: text });
  const settings = { train: SMALL.train, optimizer: { lr: 0.02 } };
  events = await all(fit(llama, { data: chats, out: tuned, init: base, steps: 120, threads: 1, settings }));
});

test('each document of a window scores as it would alone, unless packing is off', async () => {
  const model = await loadModel(llama, { weights: base });
  const { start: separator, decode } = await readTokenizer(tokenizer);
  const dataset = tokenDataset(await openShards(text), 'val', { batchSize: 99, length: 64, separator });
  const [{ inputs, targets, positions, samples }] = await all(dataset.batches());
  const starts = [...inputs.keys()].filter((i) => i % 64 === 0 || inputs[i] === separator);
  expect([...positions.keys()].filter((i) => positions[i] === 0)).toEqual(starts);
  expect(starts.length).toBeGreaterThan(samples / 64);
  let nats = 0;
  for (const [i, from] of starts.entries()) {
    const alone = {
      windows: 1,
      inputs: inputs.slice(from, starts[i + 1]),
      targets: targets.slice(from, starts[i + 1]),
    };
    nats += model.network.score(alone).loss.dataSync()[0] * alone.inputs.length;
  }
  model.dispose();
  const { metrics } = await evaluate(llama, { weights: base });
  expect(metrics.loss).toBeCloseTo(nats / samples, 5);
  expect(metrics.bits_per_byte).toBeCloseTo(nats / Math.LN2 / Buffer.byteLength(decode([...targets])), 5);
  const crossing = await evaluate(llama, { weights: base, set: ['data.packing=false'] });
  expect(crossing.metrics.loss).not.toBeCloseTo(nats / samples, 5);
});

test('a run from before packing resumes without it', async () => {
  const options = { data: text, out: scratch(), threads: 1, settings: SMALL };
  const losses = async (recipe, more) =>
    (await all(fit(recipe, { ...options, ...more }))).flatMap(({ type, loss }) =>
      type === 'step' ? loss : [],
    );
  const former = { ...llama, defaults: { ...llama.defaults, data: {} } };
  const set = ['schedule.name=constant'];
  const resumed = [...(await losses(former, { steps: 1, set })), ...(await losses(llama, { steps: 2 }))];
  expect(resumed).toEqual(
    await losses(llama, { steps: 2, out: scratch(), set: [...set, 'data.packing=false'] }),
  );
});

test("predict obeys the model's generation settings, unless others are given", async () => {
  const idsOf = async (options) =>
    (await all(predict(llama, { weights: base, prompt: 'The', ...options })))
      .slice(1)
      .flatMap(({ ids }) => ids);
  const greedy = await idsOf({ temperature: 0, maxTokens: 12 });
  expect(await idsOf({ seed: 5 })).toEqual(greedy.slice(0, 9));
  expect(await idsOf({ topK: 50, maxTokens: 12 })).not.toEqual(greedy);
  expect(greedy).toHaveLength(12);
});

test('windows hold whole conversations with little padding, and score the answers alone', async () => {
  const shards = await openShards(chats);
  const { tokenOf } = await tokenizerOfShards(shards);
  const dataset = await conversationDataset(shards, 'all', { batchSize: 999, length: 200 });
  const [{ inputs, targets, positions, samples }] = await all(dataset.batches());
  const shown = Array.from(inputs, (id, i) => {
    const scored = targets[i] === IGNORED_LABEL ? '' : `[${tokenOf(targets[i])}]`;
    return (positions[i] === 0 ? '\0' : '') + tokenOf(id) + scored;
  });
  const [padding, found] = [[], []];
  for (const piece of shown.join('').split('\0').slice(1)) (piece === '<s>' ? padding : found).push(piece);
  const turn = ({ role, content }) =>
    `<|im_start|>${role}Ċ${role === 'user' ? content : content.replace(/./g, '[$&]$&') + '[<|im_end|>]'}`;
  const expected = RECORDS.slice(3).map(({ messages }) => `<s>${messages.map(turn).join('<|im_end|>Ċ')}`);
  const answersIn = (piece) =>
    [piece.replace(/\[.*?\]/g, ''), piece.match(/(?<=\[).*?(?=\])/g).join('')].join();
  expect(found.map(answersIn).sort()).toEqual(expected.map(answersIn).sort());
  expect(targets.every((id, i) => id === IGNORED_LABEL || !positions[i + 1] || id === inputs[i + 1])).toBe(
    true,
  );
  expect(samples).toBe(targets.filter((id) => id !== IGNORED_LABEL).length);
  expect(padding.length / inputs.length).toBeLessThan(0.12);
});

test('what is malformed, or longer than the window, is listed', () => {
  const listed = (...path) => linesIn(...path).map(({ source, reason }) => `${source.at(-1)} ${reason}`);
  expect(listed(chats, 'skipped.jsonl')).toEqual(['2 malformed', '3 unrelated']);
  expect(listed(tuned, 'too-long.jsonl')).toEqual(['1 too-large']);
  expect(events.find(({ type }) => type === 'warning').message).toMatch(
    /window of 64 tokens: .*chats.jsonl:1\./,
  );
});

test('a copy of a trained conversation is left out of a score, and a shared system prompt is not', async () => {
  const system = readFileSync(join(stories, 'simulated-0.jsonl'), 'utf8').slice(0, 600);
  const records = Array.from({ length: 12 }, (_, i) => ({ system, prompt: `${i}`, response: answerTo(i) }));
  const inputs = [folderOf({ 'a.jsonl': lines(records.slice(0, 8)) })];
  const data = await converted({}, { inputs, val: [folderOf({ 'b.jsonl': lines(records.slice(7, 9)) })] });
  expect(linesIn(data, 'skipped.jsonl')).toMatchObject([
    { source: expect.stringMatching(/:8$/), reason: 'duplicate' },
  ]);
  const [out, settings] = [scratch(), { model: { dim: 8, n_layers: 1, max_seq_len: 700 } }];
  const { evaluation } = await lastValueFrom(fit(llama, { data, out, steps: 0, threads: 1, settings }));
  expect(evaluation.held_out).toEqual({ known: true, left_out: 0 });
  const other = await converted({
    'val.jsonl': lines(records.slice(5)),
    'train.jsonl': lines(records.slice(0, 1)),
  });
  const { held_out } = await evaluate(llama, { weights: out, data: other });
  expect(held_out.left_out / (await openShards(other)).manifest.rows.val).toBeCloseTo(2 / 7, 2);
});

test('conversations are not mixed with text', async () => {
  await expect(converted({ 'a.jsonl': lines(RECORDS.slice(3, 9)), 'b.txt': 'Text.' })).rejects.toThrow(
    /a.jsonl holds conversations and .*b.txt does not/,
  );
});

test('the fine-tuned model answers and stops, for one prompt and for the lines of its input', async () => {
  const pieces = await all(predict(llama, { weights: tuned, chat: true, prompt: '1234' }));
  expect(pieces.map((piece) => piece.text).join('')).toMatch(/^(even|odd)$/);
  const model = await loadModel(llama, { weights: tuned });
  function chat(isTTY) {
    const input = Readable.from([`20\r\n\n${'too long '.repeat(20)}\n21\n`]);
    vi.spyOn(process, 'stdin', 'get').mockReturnValueOnce(Object.assign(input, { isTTY }));
    return present(model, { chat: true, json: true });
  }
  await expect(chat(false)).rejects.toThrow("the model's context is 64");
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const { json } = await chat(true);
  expect(stderr.mock.calls.join()).toContain("the model's context is 64");
  stderr.mockRestore();
  model.dispose();
  expect(json.messages).toEqual([...exchange(20), ...exchange(21)]);
});
