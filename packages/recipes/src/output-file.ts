// The one way to write a file where the user says. It replaces only what the same command wrote there before.
// Formats such as .npy and model.bin have no room for a mark, so a hidden list in the folder says what that is.
import { createHash } from 'node:crypto';
import { existsSync, realpathSync, statSync } from 'node:fs';
import { appendFile, readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { UserError } from '@millrace/core';
import {
  isTree,
  makeFolder,
  MANIFEST_FILE,
  readJson,
  SHARD_FORMAT,
  sha256OfFile,
  unlessMissing,
  writeDurably,
} from '@millrace/core/internal';
import { isRun, RECORD_FILE } from '@millrace/train/internal';

const OUTPUT_LIST = '.millrace-outputs';

type Piece = Uint8Array | string;
type Content = Piece | Iterable<Piece> | AsyncIterable<Piece>;

export interface OutputFile {
  readonly path: string;
  /** The file changes only when all of the content is on disk. Aborting `signal` removes the partial file. Gives its SHA-256. */
  write(content: Content, signal?: AbortSignal): Promise<string>;
}

interface Claim {
  readonly command: string;
  /** Allows replacing any file but an input, or a part of a run or of a shard set. */
  readonly replace?: boolean;
  /** The files that the command reads. */
  readonly inputs?: () => AsyncIterable<string>;
}

/** With the links followed, as far as the path exists. */
function realPathOf(path: string): string {
  const absolute = resolve(path);
  if (existsSync(absolute) || absolute === dirname(absolute)) return realpathSync(absolute);
  return join(realPathOf(dirname(absolute)), basename(absolute));
}

const listFor = (file: string): string => join(dirname(file), OUTPUT_LIST);
const lineFor = (command: string, file: string, sha256: string): string =>
  `${JSON.stringify({ file: basename(file), command, sha256 })}\n`;

async function wasWrittenBy(command: string, file: string): Promise<boolean> {
  const list = await unlessMissing(readFile(listFor(file), 'utf8'));
  return list?.includes(lineFor(command, file, await sha256OfFile(file))) ?? false;
}

async function isShardSet(folder: string): Promise<boolean> {
  // Someone else's manifest.json further up may be unreadable.
  const manifest = await readJson(join(folder, MANIFEST_FILE)).catch(() => undefined);
  return isTree(manifest) && manifest.format === SHARD_FORMAT.format;
}

/** `parts` are the names that it keeps for itself, whether or not they are there yet. */
const OWNERS = [
  {
    kind: 'checkpoint',
    parts: /^(checkpoint\.json|(weights|optimizer)\.safetensors)$/,
    isAt: (folder: string) => existsSync(join(folder, RECORD_FILE)),
  },
  {
    kind: 'run',
    parts: /^(\..*|run\.json|metrics\.jsonl|evaluation\.json|trained-rows\.bin|checkpoints|tensorboard)$/,
    isAt: isRun,
  },
  {
    kind: 'shard set',
    parts: /^(\..*|manifest\.json|skipped\.jsonl|train|val|test|assets)$/,
    isAt: isShardSet,
  },
];

/** The checkpoint, run or shard set that the file is a part of. */
async function ownerOf(file: string): Promise<string | undefined> {
  for (let part = file; part !== dirname(part); part = dirname(part)) {
    for (const { kind, parts, isAt } of OWNERS)
      if (parts.test(basename(part)) && (await isAt(dirname(part)))) return `the ${kind} ${dirname(part)}`;
  }
  return undefined;
}

async function refuseLoss(path: string, { command, replace, inputs }: Claim): Promise<void> {
  const file = realPathOf(path);
  const [stats, owner] = [await unlessMissing(stat(file, { bigint: true })), await ownerOf(file)];
  const refusal = (cause: string): UserError => new UserError(`--out ${cause}. Give it another name.`);
  for await (const input of (stats && inputs?.()) ?? []) {
    const { dev, ino } = statSync(input, { bigint: true, throwIfNoEntry: false }) ?? {};
    if (dev === stats?.dev && ino === stats?.ino) throw refusal(`would replace an input, ${input}`);
  }
  if (owner) throw refusal(`${path} is a part of ${owner}`);
  if (!stats) return;
  if (!stats.isFile())
    throw refusal(
      `${path} is ${stats.isDirectory() ? 'a folder' : 'a device or a pipe'}, where a file is needed`,
    );
  if (stats.size === 0n || replace || (await wasWrittenBy(command, file))) return;
  throw new UserError(
    `--out would replace ${path}, which "millrace ${command}" did not write, or which has changed since. ` +
      'Give it another name, or add --replace.',
  );
}

async function writeListed(
  path: string,
  command: string,
  content: Content,
  signal?: AbortSignal,
): Promise<string> {
  const pieces = typeof content === 'string' || content instanceof Uint8Array ? [content] : content;
  let checksum = '';
  async function* listed(): AsyncGenerator<Piece> {
    const hash = createHash('sha256');
    for await (const piece of pieces) {
      signal?.throwIfAborted();
      hash.update(piece);
      yield piece;
    }
    // Before the file takes its name, so that a kill leaves no output that the list lacks.
    const file = realPathOf(path);
    checksum = hash.digest('hex');
    await appendFile(listFor(file), lineFor(command, file, checksum));
  }
  await makeFolder(dirname(path));
  await writeDurably(path, listed());
  return checksum;
}

/** Refuses a path where something would be lost. Call it before the work, so that none is wasted. */
export async function claimOutput(path: string, claim: Claim): Promise<OutputFile> {
  await refuseLoss(path, claim);
  return { path, write: (content, signal) => writeListed(path, claim.command, content, signal) };
}

/** The files that weights and raw inputs are read from. Those of a run are safe as its parts. */
export async function* filesRead(weights: string, inputs: readonly string[] = []): AsyncGenerator<string> {
  if (!isRun(weights))
    yield* (await unlessMissing(readdir(weights)))?.map((name) => join(weights, name)) ?? [weights];
  if (inputs.length === 0) return;
  const { filesInTurn } = await import('@millrace/ingest/internal');
  for (const { path } of await filesInTurn(inputs)) yield path;
}
