// Tells a conversion that brings a shard set up to date from one that would put other data in its place. It is the
// same data if any of the set's training input is given again: by its path, or under another path by its content.
import { join, relative, resolve, sep } from 'node:path';
import type { Manifest, Split } from '@millrace/core';
import { JOURNAL_FOLDER, readJson, sha256, writeDurably } from '@millrace/core/internal';
import { z } from 'zod';
import { startOf } from '../inputs/content.js';
import { type FoundFile, isDocumentation, measured } from '../inputs/list-files.js';

/** A file is known by its size and its start, and a set by some of its files. */
const [SAMPLED_FILES, SAMPLED_BYTES] = [64, 2 ** 16];

const provenanceSchema = z.object({
  /** Each both absolute and relative to the set, which may move with its inputs. */
  paths: z.array(z.string()),
  samples: z.array(z.object({ bytes: z.number(), start: z.string() })),
  /** A hash of all that the set was made from. */
  request: z.string().optional(),
});
export type Provenance = z.infer<typeof provenanceSchema>;

export interface GivenData {
  readonly inputs: Manifest['inputs'];
  readonly files: Readonly<Record<Split, readonly FoundFile[]>>;
}

const pathIn = (out: string, { last_part }: Manifest): string =>
  join(out, JOURNAL_FOLDER, `inputs-${last_part}.json`);

export const readProvenance = async (out: string, manifest: Manifest): Promise<Provenance | undefined> =>
  provenanceSchema.safeParse(await readJson(pathIn(out, manifest))).data;

/** A set that is only for evaluating has no training input. */
const mainOf = <T>({ train, val, test }: Readonly<Record<Split, readonly T[]>>): readonly T[] =>
  train.length > 0 ? train : [...val, ...test];

const hashOfStart = ({ path, within = '' }: FoundFile): Promise<string> =>
  startOf(path, SAMPLED_BYTES).then(
    (start) => sha256(start) + within,
    () => '',
  );

export async function writeProvenance(
  out: string,
  manifest: Manifest,
  given: GivenData,
  request?: string,
): Promise<void> {
  const files = mainOf(given.files).filter(({ path }) => !isDocumentation(path));
  const samples: Provenance['samples'] = [];
  for (let at = 0; at < files.length; at += Math.ceil(files.length / SAMPLED_FILES)) {
    const [{ bytes }, start] = [measured(files[at], {}), await hashOfStart(files[at])];
    if (bytes > 0 && start) samples.push({ bytes, start });
  }
  const paths = mainOf(given.inputs).flatMap((input) => [resolve(input), relative(out, input)]);
  await writeDurably(pathIn(out, manifest), JSON.stringify({ paths, samples, request }));
}

function* withParents(path: string): Generator<string> {
  for (let end = path.length; end > 0; end = path.lastIndexOf(sep, end - 1)) yield path.slice(0, end);
}

export async function isSameData(out: string, earlier: Manifest, given: GivenData): Promise<boolean> {
  const stored = await readProvenance(out, earlier);
  // A set can do without its journal. Its manifest has the inputs as they were typed.
  const before =
    stored?.paths.map((path) => resolve(out, path)) ?? mainOf(earlier.inputs).map((path) => resolve(path));
  const [named, holding] = [new Set(before), new Set(before.flatMap((path) => [...withParents(path)]))];
  if (Object.values(given.inputs).some((inputs) => inputs.some((input) => named.has(resolve(input)))))
    return true;
  for (const file of Object.values(given.files).flat()) {
    const path = join(file.absolute, file.within ?? '');
    if (holding.has(path) || [...withParents(path)].some((parent) => named.has(parent))) return true;
    const { bytes } = measured(file, {});
    const alike = stored?.samples.filter((sample) => sample.bytes === bytes) ?? [];
    const start = alike.length > 0 && (await hashOfStart(file));
    if (alike.some((sample) => sample.start === start)) return true;
  }
  return false;
}
