import { expect, test } from 'vitest';
import { renderReport } from './report.js';

const runNamed = (name, lr) => ({
  name,
  model: 'toy',
  step: 1000,
  settings: { optimizer: { lr }, [name]: name },
  log: Array.from({ length: 1000 }, (_, i) => ({
    step: i + 1,
    epoch: 0,
    lr,
    train: { loss: 1 / (i + 1) },
    val: i % 250 ? undefined : { loss: 2 },
  })),
  evaluation: {
    metrics: { loss: 0.25, baseline: { loss: 0.5 } },
    charts: [{ title: name, x: name, y: name, series: [{ name, points: [[name, 1]] }] }],
  },
});

test('the page has curves, the baseline, own plots and marked settings, and fetches nothing', async () => {
  const html = await renderReport([
    runNamed('first', 0.1),
    { ...runNamed('second', 0.2), evaluation: undefined },
  ]);
  expect([...html.matchAll(/<figcaption>(.*?)</g)].map(([, title]) => title)).toEqual([
    'Validation loss',
    'Training loss',
    'Learning rate',
    'first',
  ]);
  expect(html).toContain('0.2500 (baseline 0.5000)');
  expect(html).toContain('>baseline<');
  expect(html).toContain('<tr class="marked"><th>optimizer.lr</th><td>0.1</td><td>0.2</td>');
  expect(html).not.toMatch(/<script|\s(src|href)=/);
});

test('names stay text everywhere', async () => {
  const html = await renderReport([runNamed(`"'></title></svg><img id=x>&amp;`, 0.1)]);
  expect(html).not.toContain('<img');
  expect(html).toContain('&#60;img id=x&#62;&#38;amp;');
  expect(html).toContain('&lt;img id=x&gt;&amp;amp;');
});
