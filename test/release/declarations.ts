// What the manual shows of a package's API, as lines that each stand alone, so that one can be added without touching another.
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ROOT } from '#support/command';

const ts = createRequire(import.meta.url)('typescript');

export const PACKAGES = readdirSync(join(ROOT, 'packages'));

const entryOf = (name) => join(ROOT, 'packages', name, 'dist', 'index.d.ts');
const options = { module: ts.ModuleKind.NodeNext, lib: ['lib.es2023.d.ts'], types: [], strict: true };
const host = ts.createCompilerHost(options);
// Only names are taken from the other libraries, whose declarations would take seconds to load.
host.resolveModuleNameLiterals = (literals, from) =>
  literals.map(({ text }) =>
    /^(\.|@millrace\/|zod)/.test(text) ? ts.resolveModuleName(text, from, options, host) : {},
  );
const program = ts.createProgram(PACKAGES.map(entryOf), options, host);
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true });

const textsIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((path) => /\.(md|js|ts)$/.test(path))
    .map((path) => join(folder, path));
const MANUAL = [
  'README.md',
  ...PACKAGES.map((name) => join('packages', name, 'README.md')),
  ...['docs', 'examples', 'test/release/snapshot/programs'].flatMap(textsIn),
]
  .map((path) => readFileSync(join(ROOT, path), 'utf8'))
  .join('\n');

const promisedBy = (name) => readFileSync(new URL(`snapshot/api-${name}.txt`, import.meta.url), 'utf8');

/** Promised before, imported by a program, or named in prose, where a plain word counts only for an operation. */
const isShown = (from, name) =>
  new RegExp(`^export (type )?\\w+ ${name}\\b`, 'm').test(promisedBy(from)) ||
  new RegExp(`import (type )?\\{[^}]*\\b${name}\\b[^}]*\\} from '@millrace/${from}'`).test(MANUAL) ||
  MANUAL.includes(`import('@millrace/${from}').${name}`) ||
  ((from === 'tensor' || /[A-Z]/.test(name)) && new RegExp(`\`${name}[\`(.<]`).test(MANUAL));

const target = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
const exportsOf = (name) =>
  checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entryOf(name))))
    .filter((symbol) => isShown(name, symbol.name));
const EXPORTED = new Set(PACKAGES.flatMap(exportsOf).map(target));

const isOurs = (node) => node.parent && !node.getSourceFile().fileName.includes('/node_modules/');
const isTopLevel = (node) => ts.isSourceFile(node.parent) || ts.isVariableDeclaration(node);
const isPromised = (member) =>
  !(ts.getCombinedModifierFlags(member) & ts.ModifierFlags.Private) &&
  !ts.getJSDocTags(member).some(({ tagName }) => tagName.text === 'internal');

const textOf = (node) =>
  printer
    .printNode(ts.EmitHint.Unspecified, node, node.getSourceFile())
    .replace(/import\("[^"]+"\)\./g, '')
    .replace(/\s+/g, ' ')
    .replace(/^(export )?(declare )?|;$/g, '')
    .replace(/; }/g, ' }');

/** A type that is inferred from a schema, as the keys that it comes to. */
function inferredLines(path, type) {
  const isRecord = (one) =>
    one.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection) &&
    !checker.isArrayLikeType(one) &&
    one.getProperties().length > 0;
  const defined = checker.getNonNullableType(type);
  if (checker.isArrayType(defined) && isRecord(checker.getTypeArguments(defined)[0]))
    return inferredLines(`${path}[]`, checker.getTypeArguments(defined)[0]);
  if (!isRecord(defined)) {
    const flags = ts.TypeFormatFlags.NoTruncation | ts.TypeFormatFlags.InTypeAlias;
    const text = checker.typeToString(type, undefined, flags);
    // The order of a union's members depends on what the checker met first.
    return [`${path}: ${/[{(<]/.test(text) ? text : text.split(' | ').sort().join(' | ')}`];
  }
  return defined.getProperties().flatMap((key) => {
    const optional = key.flags & ts.SymbolFlags.Optional ? '?' : '';
    return inferredLines(`${path}.${key.name}${optional}`, checker.getTypeOfSymbol(key));
  });
}

/** The lines of a declaration. `reach` is told of each symbol that they name. */
function linesOf(name, node, reach) {
  function shown(part) {
    (function visit(child) {
      const symbol = ts.isIdentifier(child) && checker.getSymbolAtLocation(child);
      if (symbol) reach(target(symbol));
      ts.forEachChild(child, visit);
    })(part);
    return textOf(part);
  }
  if (ts.isTypeAliasDeclaration(node) && /\bz\.\w+</.test(textOf(node)))
    return [`type ${name}`, ...inferredLines(`  ${name}`, checker.getTypeAtLocation(node))];
  if (ts.isVariableDeclaration(node)) return [`const ${shown(node)}`];
  if (!node.members) return [shown(node)];
  const parameters = node.typeParameters ? `<${node.typeParameters.map(shown).join(', ')}>` : '';
  const heritage = node.heritageClauses?.map((clause) => ` ${shown(clause).trim()}`).join('') ?? '';
  return [
    `${ts.isClassDeclaration(node) ? 'class' : 'interface'} ${name}${parameters}${heritage}`,
    ...node.members
      .filter((member) => isPromised(node) && isPromised(member))
      .map((member) => `  ${name} { ${shown(member)} }`),
  ];
}

const reached = new Set();

function reach(symbol) {
  const isNamedType = symbol.declarations?.every((node) => isOurs(node) && isTopLevel(node));
  if (isNamedType && !EXPORTED.has(symbol)) reached.add(symbol);
}

function blockOf(symbol, prefix) {
  const lines = target(symbol).declarations.flatMap((node) => {
    const [head, ...members] = linesOf(symbol.name, node, reach);
    return [prefix + head, ...members];
  });
  return { name: symbol.name, lines, file: target(symbol).declarations[0].getSourceFile().fileName };
}

function exportedBlock(symbol) {
  const isTypeOnly = symbol.declarations.some(ts.isTypeOnlyImportOrExportDeclaration);
  return blockOf(
    symbol,
    isTypeOnly && target(symbol).flags & ts.SymbolFlags.Value ? 'export type ' : 'export ',
  );
}

const exported = new Map(PACKAGES.map((name) => [name, exportsOf(name).map(exportedBlock)]));
const others = [];
// The set grows as it is walked.
for (const symbol of reached) others.push(blockOf(symbol, ''));

/** The package's exports that are shown, and then its types that any shown export reaches. */
export function declarationsOf(name) {
  const own = others.filter(({ file }) => file.includes(`/packages/${name}/dist/`));
  return [exported.get(name), own].flatMap((blocks) =>
    blocks.toSorted((a, b) => a.name.localeCompare(b.name, 'en')).flatMap(({ lines }) => lines),
  );
}
