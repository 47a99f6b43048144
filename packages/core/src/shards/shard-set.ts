// Reads a shard set one row group at a time. Each file is checked against its checksum before its first use.
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { RecordBatch } from 'apache-arrow';
import { UserError } from '../errors.js';
import { sha256, sha256OfFile, unlessMissing } from '../files.js';
import { sum } from '../sum.js';
import type { DecodingThread } from './decoding-thread.js';
import { type Manifest, readManifest, type ShardFile, type Split } from './manifest.js';
import { readRowGroup } from './parquet.js';
import { mergeSketches, type RowSketch } from './sketch.js';

export interface RowGroup {
  readonly rows: number;
  /** All columns, unless some are named. */
  read(columns?: readonly string[]): Promise<RecordBatch>;
}

export interface ShardSplit {
  readonly rows: number;
  readonly samples: number;
  readonly rowGroups: readonly RowGroup[];
  /** One per file, of its rows. Together they identify the data. */
  readonly checksums: readonly string[];
  readonly sketch: RowSketch;
}

export interface ShardSet {
  readonly folder: string;
  readonly manifest: Manifest;
  split(name: Split | 'all'): ShardSplit;
  /** The content of one of `manifest.assets`, or `undefined` if the set has none of that name. */
  asset(name: string): Promise<Buffer | undefined>;
  /** Checks every file now, instead of at its first use. */
  verify(): Promise<void>;
}

/** Opens a shard set, which must be of `kind`, or of one of them, if that is given. */
export async function openShards(folder: string, kind?: string | readonly string[]): Promise<ShardSet> {
  const manifest = await readManifest(folder);
  const kinds = [kind ?? manifest.kind].flat();
  if (!kinds.includes(manifest.kind)) {
    throw new UserError(
      `${folder} holds ${manifest.kind}, not ${kinds.join(' or ')}. Use "millrace convert ${kinds[0]}".`,
    );
  }
  const damaged = (file: { path: string }, how: string): UserError =>
    new UserError(
      `The shard ${join(folder, file.path)} ${how}. Run the convert command again to rebuild it.`,
    );
  for (const file of manifest.files) {
    const size = (await unlessMissing(stat(join(folder, file.path))))?.size;
    if (size === undefined) throw damaged(file, 'is missing');
    if (size !== file.bytes) throw damaged(file, `is damaged: it has ${size} bytes, not ${file.bytes}`);
  }

  const verified = new Set<ShardFile>();
  async function verifiedPath(file: ShardFile): Promise<string> {
    const path = join(folder, file.path);
    if (!verified.has(file) && (await sha256OfFile(path)) !== file.sha256) {
      throw damaged(file, 'is damaged: its checksum does not match');
    }
    verified.add(file);
    return path;
  }
  const rowGroupsOf = (file: ShardFile): RowGroup[] =>
    file.row_groups.map((rows, index) => ({
      rows,
      async read(columns, thread?: DecodingThread) {
        const place = { path: await verifiedPath(file), index, rows, columns };
        const batch = await readRowGroup(place, thread).catch(() => {
          throw damaged(file, 'can no longer be read');
        });
        if (batch.numRows !== rows) throw damaged(file, 'does not have the rows that the manifest states');
        return batch;
      },
    }));

  async function asset(name: string): Promise<Buffer | undefined> {
    const file = manifest.assets?.[name];
    if (!file) return undefined;
    const bytes = await unlessMissing(readFile(join(folder, file.path)));
    if (bytes && sha256(bytes) === file.sha256) return bytes;
    throw damaged(file, bytes ? 'is damaged: its checksum does not match' : 'is missing');
  }

  return {
    folder,
    manifest,
    asset,
    split(name) {
      const files = manifest.files.filter((file) => name === 'all' || file.split === name);
      return {
        rows: sum(files.flatMap((file) => file.row_groups)),
        samples: sum(files.map((file) => file.samples)),
        rowGroups: files.flatMap(rowGroupsOf),
        checksums: files.map((file) => file.content),
        sketch: name === 'all' ? mergeSketches(Object.values(manifest.sketches)) : manifest.sketches[name],
      };
    },
    async verify() {
      for (const file of manifest.files) await verifiedPath(file);
      for (const name in manifest.assets) await asset(name);
    },
  };
}
