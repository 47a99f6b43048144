// The files that a conversion reads, each with its split and a key that changes when the file does.
import { type Manifest, type Split, UserError } from '@millrace/core';
import { decoderFor, sum } from '@millrace/core/internal';
import { fingerprintOf } from '../fingerprint.js';
import {
  filesInTurn,
  type FoundFile,
  type InputFile,
  isUnreadArchive,
  measured,
  type ReadOptions,
} from '../inputs/list-files.js';
import { ownFilesOf } from './output-folder.js';
import type { GivenData } from './provenance.js';

export interface SourceFile extends InputFile {
  readonly split: Split;
  readonly key: bigint;
}

export type SourceOptions = ReadOptions & { readonly out?: string };

function asSource(file: InputFile, split: Split): SourceFile {
  const { path, absolute, bytes, modified, within, encoding, acceptDamaged } = file;
  const key = fingerprintOf(`${split} ${bytes} ${modified} ${absolute}\0${within ?? ''}${encoding ?? ''}`);
  return { path, absolute, bytes, modified, within, encoding, acceptDamaged, split, key };
}

/** So that a row which is also among the training inputs stays held out. */
export const HELD_OUT_FIRST = ['test', 'val', 'train'] as const;

/** How many files are measured at a time. */
const BLOCK_FILES = 1024;

/** A conversion's files, each measured as it is reached, so that workers need not wait for 100,000 of them. */
export class Sources implements Iterable<SourceFile> {
  /** An estimate until the last file is reached. */
  bytes = 0;

  constructor(
    readonly found: GivenData['files'],
    private readonly options: ReadOptions,
  ) {}

  static async find(inputs: Manifest['inputs'], options: SourceOptions): Promise<Sources> {
    // An unknown encoding is refused before any work.
    decoderFor(options.encoding);
    // Skipped as one stray file, it would take all that it holds with it.
    const archive = Object.values(inputs).flat().find(isUnreadArchive);
    if (archive)
      throw new UserError(
        `${archive} is an archive of a type that is not read. Unpack it, or pack it as .zip or .tar.gz.`,
      );
    const found: Record<Split, FoundFile[]> = { train: [], val: [], test: [] };
    const isOwn = options.out === undefined ? undefined : ownFilesOf(options.out);
    for (const split of HELD_OUT_FIRST) found[split] = [...(await filesInTurn(inputs[split], isOwn))];
    return new Sources(found, options);
  }

  *[Symbol.iterator](): Generator<SourceFile> {
    const count = sum(Object.values(this.found).map((files) => files.length));
    let [reached, bytes] = [0, 0];
    for (const split of HELD_OUT_FIRST) {
      const files = this.found[split];
      for (let at = 0; at < files.length; at += BLOCK_FILES) {
        const block = files
          .slice(at, at + BLOCK_FILES)
          .map((file) => asSource(measured(file, this.options), split));
        reached += block.length;
        bytes += sum(block.map((file) => file.bytes));
        this.bytes = Math.round(bytes * (count / reached));
        yield* block;
      }
    }
  }
}

export async function listSources(inputs: Manifest['inputs'], options: SourceOptions): Promise<SourceFile[]> {
  return [...(await Sources.find(inputs, options))];
}

/** What a reader knows once its files are listed. */
export function listingOf(
  inputs: Manifest['inputs'],
  listed: readonly SourceFile[],
): { given: GivenData; listed: readonly SourceFile[]; hasVal: boolean } {
  const filesOf = (wanted: Split): SourceFile[] => listed.filter(({ split }) => split === wanted);
  const files = { train: filesOf('train'), val: filesOf('val'), test: filesOf('test') };
  return { given: { inputs, files }, listed, hasVal: inputs.val.length > 0 };
}

/** A key for the file that also changes with what a survey has decided about it. */
export const keyWith = ({ key }: Pick<SourceFile, 'key'>, decided: unknown): bigint =>
  fingerprintOf(`${key} ${JSON.stringify(decided)}`);

/** The files or archive members of one file that are in one split. */
export interface SplitFile extends SourceFile {
  readonly sources: ReadonlySet<string>;
}

/** Held-out ones first. `named` has the splits of the training inputs that their names hold out. */
export function filesBySplit(
  found: readonly { readonly source: string; readonly file: SourceFile }[],
  named: ReadonlyMap<string, Split>,
): SplitFile[] {
  return HELD_OUT_FIRST.flatMap((split) => {
    const held = new Map<SourceFile, Set<string>>();
    for (const { source, file } of found)
      if (((file.split === 'train' && named.get(source)) || file.split) === split)
        held.set(file, (held.get(file) ?? new Set<string>()).add(source));
    return Array.from(held, ([file, sources]) => ({
      ...file,
      split,
      sources,
      key: keyWith(file, [split, ...sources]),
    }));
  });
}
