// Follows each page of the manual from top to bottom in a new project. Programs run unchanged. Commands do too, except
// that long ones are cut short. A block whose first line is a comment with a file's name is saved under that name.
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { ROOT, run, runQuickly } from '#support/command.js';
import { argumentsOfTarget, blocksOf, linesOf, PAGES, shellLinesOf } from '#support/manual.js';
import { folderOf } from '#support/scratch.js';
import ts from 'typescript';
import { expect, test, vi } from 'vitest';
import { EXCLUSIONS } from './exclusions.js';
import { layOutInputs } from './inputs.js';

/** Flags that cut a command short, unless the page gives its steps. Of two values of a flag, the later counts. */
const SHORTENING = {
  train: ['--steps', 2],
  sweep: ['--steps', 2, '--seeds', 1, '--jobs', 1],
  sample: ['--count', 100],
};
const COMPILER_OPTIONS = {
  target: ts.ScriptTarget.ES2023,
  module: ts.ModuleKind.NodeNext,
  types: ['node'],
  typeRoots: [join(ROOT, 'node_modules', '@types')],
  strict: true,
  skipLibCheck: true,
};

vi.setConfig({ maxConcurrency: availableParallelism() });

function newProject(files = {}) {
  const folder = folderOf({ 'package.json': '{ "type": "module" }', ...files });
  for (const name of ['node_modules', 'examples']) symlinkSync(join(ROOT, name), join(folder, name));
  return folder;
}

/** As the shell splits and expands them. */
const wordsOf = (text, cwd) =>
  execFileSync('bash', ['-c', `printf '%s\\0' ${text}`], { cwd, encoding: 'utf8' })
    .split('\0')
    .slice(0, -1);

function runLine(line, cwd) {
  const [, program, rest] = /^(?:npx )?(millrace|nx run) (.*)/.exec(line) ?? [];
  if (!program) return run([line], { command: ['bash', '-c'], cwd });
  const args = program === 'millrace' ? wordsOf(rest, cwd) : argumentsOfTarget(wordsOf(rest, cwd));
  const added = args.includes('--steps') ? [] : (SHORTENING[args[0]] ?? []);
  return runQuickly([...args, ...added], { cwd });
}

async function runScript(code, cwd) {
  for (const line of linesOf(code)) {
    if (EXCLUSIONS.some(([pattern]) => pattern.test(line))) continue;
    const { status, stderr } = await runLine(line, cwd);
    expect(status, `${line}\n${stderr}`).toBe(0);
  }
}

async function runProgram(code, cwd) {
  const { outputText } = ts.transpileModule(code, {
    compilerOptions: { target: 'ES2023', module: 'ESNext' },
  });
  folderOf({ 'program.js': outputText }, cwd);
  const { status, stdout, stderr } = await run(['program.js'], { command: [process.execPath], cwd });
  expect(status, `${code}\n${stderr}`).toBe(0);
  // An object may have an optional key, but a figure that is printed must exist.
  expect(stdout, code).not.toMatch(/\bNaN\b|(?<!: )\bundefined\b/);
}

const RUNNERS = { sh: runScript, js: runProgram, ts: runProgram };

async function follow(blocks, cwd) {
  for (const { language, code } of blocks) {
    const [, name] = /^(?:\/\/|#) ([\w-]+\.\w+)\n/.exec(code) ?? [];
    if (name) folderOf({ [name]: code }, cwd);
    else await RUNNERS[language]?.(code, cwd);
  }
}

/** The compiler's errors in these files. */
function typeErrorsOf(files) {
  const folder = newProject(files);
  const paths = Object.keys(files).map((name) => join(folder, name));
  return ts.formatDiagnostics(ts.getPreEmitDiagnostics(ts.createProgram(paths, COMPILER_OPTIONS)), {
    getCurrentDirectory: () => folder,
    getCanonicalFileName: (name) => name,
    getNewLine: () => '\n',
  });
}

test.concurrent.each(PAGES)('%s runs', async (page) => {
  const cwd = newProject();
  await layOutInputs(page, cwd);
  await follow(blocksOf(page), cwd);
});

test('the TypeScript blocks have no type errors', () => {
  const files = PAGES.flatMap((page) =>
    blocksOf(page).flatMap(({ language, code }, i) => (language === 'ts' ? [[`${page}.${i}.ts`, code]] : [])),
  );
  const wrong = "import { fit } from '@millrace/recipes';\nfit();";
  expect(typeErrorsOf({ ...Object.fromEntries(files), 'wrong.ts': wrong })).toMatch(
    /^wrong\.ts.*TS2554.*\n$/,
  );
});

test('every block is in a language that is run, or is known to be no program', () => {
  const known = [...Object.keys(RUNNERS), '', 'json', 'toml', 'yaml', 'python'];
  expect(PAGES.flatMap(blocksOf).filter(({ language }) => !known.includes(language))).toEqual([]);
});

test('every exclusion is needed', () => {
  const lines = PAGES.flatMap(shellLinesOf);
  expect(EXCLUSIONS.filter(([pattern]) => !lines.some((line) => pattern.test(line)))).toEqual([]);
});

test.each([
  ['sh', 'npx millrace inspect runs/none'],
  ['js', 'throw new Error();'],
  ['ts', 'console.log(Number(undefined as unknown));'],
])('a broken %s block fails', (language, code) =>
  expect(follow([{ language, code }], newProject())).rejects.toThrow(/expected/),
);
