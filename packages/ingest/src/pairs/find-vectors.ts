// The vector files among the inputs. Those in archives are unpacked first, as their readers jump about in them.
import { createWriteStream } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { UserError } from '@millrace/core';
import { asSkip } from '../inputs/item.js';
import { archiveKind, type InputFile, listFiles, type ReadOptions } from '../inputs/list-files.js';
import { streamsOf } from '../inputs/streams.js';
import { withoutTargets } from './match-files.js';
import { openVectors, type VectorFile } from './vector-file.js';
import type { Vectors } from './vectors.js';

/** In a folder only the first of these that occurs is read: a CSV beside .npy files describes them. */
const FORMATS = [/\.(npy|parquet|pq)$/i, /\.(npz|safetensors|fvecs)$/i, /\.(csv|tsv)(\.gz|\.zstd?)?$/i];

const hasVectorName = (name: string): boolean => FORMATS.some((format) => format.test(name));

export interface FoundFiles {
  readonly files: VectorFile[];
  /** The names of the others. */
  readonly unrelated: string[];
  /** Each input was one of the files, so their order is the user's. */
  readonly wereNamed: boolean;
}

/** Call `close` when the files are no longer read. */
export class VectorFinder {
  private folder: string | undefined;
  private unpacked = 0;

  /** `listed` is what `listFiles` makes of `inputs`. */
  async find(inputs: readonly string[], listed: readonly InputFile[]): Promise<FoundFiles> {
    const plain = new Set(listed.filter(({ path }) => !archiveKind(path)).map(({ absolute }) => absolute));
    const members = new Set(
      listed.map(({ path, within = '' }) => resolve(path, within)).filter(hasVectorName),
    );
    const wereNamed = inputs.every((input) => plain.has(resolve(input)) || members.has(resolve(input)));
    // The list has no file twice, but one may serve on both sides.
    const encoding = listed.at(0)?.encoding;
    const found: FoundFiles = { files: [], unrelated: [], wereNamed };
    if (wereNamed && listed.every(({ within }) => !within)) {
      for (const path of inputs) found.files.push(await this.withArrays({ path, name: path, encoding }));
      return found;
    }
    const names: string[] = [];
    for await (const { source } of streamsOf(listed)) names.push(source);
    const format = FORMATS.find((each) => names.some((name) => each.test(name)));
    for await (const { source: name, file, bytes } of streamsOf(listed)) {
      if (wereNamed || format?.test(name)) {
        const path = archiveKind(file.path) ? await this.unpack(bytes) : file.path;
        found.files.push(await this.withArrays({ name, path, encoding }));
      } else {
        found.unrelated.push(name);
      }
    }
    return found;
  }

  async close(): Promise<void> {
    if (this.folder) await rm(this.folder, { recursive: true, force: true });
  }

  private async withArrays(file: VectorFile): Promise<VectorFile> {
    if (!/\.npz$/i.test(file.name)) return file;
    const arrays = new Map<string, string>();
    try {
      for await (const member of (await import('../inputs/zip.js')).members(file.path))
        arrays.set(member.name.replace(/\.npy$/, ''), await this.unpack(member.stream()));
    } catch (error) {
      throw new UserError(`${file.name} cannot be read as .npz: ${asSkip(error).message}. Save it again.`);
    }
    return { ...file, arrays };
  }

  private async unpack(bytes: AsyncIterable<Uint8Array>): Promise<string> {
    this.folder ??= await mkdtemp(join(tmpdir(), 'millrace-'));
    const path = join(this.folder, String(this.unpacked++));
    await pipeline(bytes, createWriteStream(path));
    return path;
  }
}

/** The source vectors in files, folders, patterns or archives. `close` removes what was unpacked for them. */
export async function openSourceVectors(
  inputs: readonly string[],
  { column, ...options }: ReadOptions & { readonly column?: string },
): Promise<{ files: Vectors[]; close: () => Promise<void> }> {
  const finder = new VectorFinder();
  try {
    const opened: Vectors[] = [];
    const { files, wereNamed } = await finder.find(inputs, await listFiles(inputs, options));
    for (const file of wereNamed ? files : withoutTargets(files)) {
      opened.push(await openVectors(file, { side: 'source', column }));
    }
    return { files: opened, close: () => finder.close() };
  } catch (error) {
    await finder.close();
    throw error;
  }
}
