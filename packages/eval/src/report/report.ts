// The run report: one HTML page with inline SVG, no script and nothing to fetch.
import { flatten } from '@millrace/core/internal';
import type { Metrics } from '@millrace/models';
import type { Chart } from './chart.js';
import { curveCharts } from './curves.js';
import { gridsIn, metricText } from './figures.js';

/** A model's metrics, which are numbers or tables of them, and its own plots. */
export interface Evaluation {
  readonly metrics: { readonly loss: number; readonly baseline?: Readonly<Record<string, unknown>> };
  readonly charts: readonly Chart[];
}

export interface LogLine {
  readonly step: number;
  readonly epoch: number;
  readonly lr: number;
  readonly train: Metrics;
  readonly val?: Metrics;
}

export interface ReportedRun {
  readonly name: string;
  readonly model: string;
  readonly step: number;
  readonly settings: object;
  readonly log: readonly LogLine[];
  readonly evaluation?: Evaluation;
}

export interface ReportedSweep {
  readonly name: string;
  /** Its ranking, under headings. */
  readonly cells: readonly string[][];
}

const STYLE = `
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 1000px; margin: 2em auto; padding: 0 1em; }
h2 { margin-top: 1.6em; border-bottom: 1px solid #d5dae1; overflow-wrap: anywhere; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 1.2em 0.2em 0; text-align: left; vertical-align: top; overflow-wrap: anywhere; }
th:first-child { overflow-wrap: normal; }
thead th { border-bottom: 1px solid #d5dae1; }
tbody th { font-weight: normal; }
tr.marked { background: #fff6dd; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 440px), 1fr)); gap: 1.5em; }
figure { margin: 0; }
figcaption { font-weight: 600; }
svg { max-width: 100%; height: auto; }`;

function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function table(
  head: readonly string[],
  rows: readonly string[][],
  isMarked?: (cells: string[]) => boolean,
): string {
  const body = rows.map(([name, ...cells]) => {
    const content = cells.map((cell) => `<td>${escaped(cell)}</td>`).join('');
    return `<tr${isMarked?.(cells) ? ' class="marked"' : ''}><th>${escaped(name)}</th>${content}</tr>`;
  });
  const header = head.map((cell) => `<th>${escaped(cell)}</th>`).join('');
  return `<table><thead><tr>${header}</tr></thead><tbody>${body.join('\n')}</tbody></table>`;
}

function resultsTable(runs: readonly ReportedRun[]): string {
  const figures = runs.map(({ evaluation }): Record<string, unknown> => ({ ...evaluation?.metrics }));
  const names = [
    ...new Set(
      figures.flatMap((metrics) => Object.keys(metrics).filter((name) => typeof metrics[name] === 'number')),
    ),
  ];
  const cell = (name: string, index: number): string => {
    const [own, baseline] = [figures[index][name], runs[index].evaluation?.metrics.baseline?.[name]];
    return baseline === undefined || baseline === own
      ? metricText(name, own)
      : `${metricText(name, own)} (baseline ${metricText(name, baseline)})`;
  };
  return table(
    ['', ...runs.map(({ name }) => name)],
    [
      ['model', ...runs.map(({ model }) => model)],
      ['steps', ...runs.map(({ step }) => metricText('steps', step))],
      ...names.map((name) => [name, ...runs.map((_, index) => cell(name, index))]),
    ],
  );
}

function settingsTable(runs: readonly ReportedRun[]): string {
  const settings = runs.map((run) => flatten(run.settings));
  const keys = [...new Set(settings.flatMap((flat) => [...flat.keys()]))];
  const shown = (value: unknown): string =>
    typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
  const rows = keys.map((key) => [key, ...settings.map((flat) => shown(flat.get(key)))]);
  return table(['', ...runs.map(({ name }) => name)], rows, (cells) => new Set(cells).size > 1);
}

async function figures(charts: readonly Chart[]): Promise<string> {
  // Vega takes longer to load than most commands take to run.
  const { drawChart } = await import('./draw.js');
  let html = '';
  for (const chart of charts)
    html += `<figure><figcaption>${escaped(chart.title)}</figcaption>${await drawChart(chart)}</figure>\n`;
  return `<div class="charts">${html}</div>`;
}

function gridTables({ metrics }: Evaluation): string {
  return [...gridsIn(metrics).values()].map(([head, ...rows]) => table(head, rows)).join('\n');
}

export async function renderReport(
  runs: readonly ReportedRun[],
  sweeps: readonly ReportedSweep[] = [],
): Promise<string> {
  const sections = [
    ...sweeps.map(
      ({ name, cells: [head, ...rows] }) => `<h2>Sweep ${escaped(name)}</h2>${table(head, rows)}`,
    ),
    `<h2>Validation results</h2>${resultsTable(runs)}`,
    `<h2>Curves</h2>${await figures(curveCharts(runs))}`,
  ];
  for (const { name, evaluation } of runs) {
    if (evaluation?.charts.length === 0 && gridTables(evaluation) === '') continue;
    const content = evaluation
      ? (await figures(evaluation.charts)) + gridTables(evaluation)
      : '<p>Not evaluated: its data could not be opened.</p>';
    sections.push(`<h2>${escaped(name)}</h2>${content}`);
  }
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Millrace: ${escaped(runs.map(({ name }) => name).join(', '))}</title>
<style>${STYLE}</style>
<h1>Millrace report</h1>
${sections.join('\n')}
<h2>Settings</h2>${settingsTable(runs)}
</html>
`;
}
