// The folder that a conversion writes. New files wait inside the journal, so the earlier shard set stays whole and
// usable until the new manifest takes the place of its own.
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { type Manifest, openShards, UserError } from '@millrace/core';
import {
  ASSET_PATH,
  findUser,
  type FolderLock,
  JOURNAL_FOLDER,
  lockFolder,
  MANIFEST_FILE,
  readJson,
  readManifest,
  rowsName,
  SHARD_FORMAT,
  SKIPPED_FILE,
  SPLITS,
  syncFolder,
  unlessMissing,
  unlessThrown,
  writeDurably,
} from '@millrace/core/internal';
import { prefixOf } from '../inputs/list-files.js';
import type { Skipped } from '../skip.js';
import {
  listParts,
  type PartName,
  partsOf,
  pendingPath,
  PLACEMENTS,
  placementsPath,
  readRecord,
  recordPath,
  shardPath,
} from './journal.js';
import {
  type GivenData,
  isSameData,
  type Provenance,
  readProvenance,
  writeProvenance,
} from './provenance.js';

/** Tells the files of the shard set in `out` by their absolute paths, since it may lie among the inputs. */
export function ownFilesOf(out: string): (path: string) => boolean {
  const prefix = prefixOf(resolve(out));
  const isOwn = (name: string): boolean =>
    name === MANIFEST_FILE ||
    name === SKIPPED_FILE ||
    ASSET_PATH.test(name) ||
    /^\w+.part-\d+-\w+\.parquet$/.test(name);
  return (path) => path.startsWith(prefix) && isOwn(path.slice(prefix.length));
}

export interface Intent {
  readonly out: string;
  readonly kind: string;
  readonly replace?: boolean;
  /** `undefined` for a stream of rows, which its writer must compare with the earlier set itself. */
  readonly given?: GivenData;
  /** For a set of the same kind and inputs. */
  readonly isOther: (earlier: Manifest) => boolean;
  /** A hash of all that decides the set. */
  readonly request?: string;
  readonly isPipeline?: boolean;
}

/** Where the inputs that were left out are on record. */
interface SkipLists {
  readonly surveyed: readonly Skipped[];
  readonly parts: readonly PartName[];
}

async function refuseOthersFiles(path: string): Promise<void> {
  const manifest = (await readJson(join(path, MANIFEST_FILE))) as Partial<Manifest> | null | undefined;
  const isOurs = manifest?.format === SHARD_FORMAT.format;
  // This throws for a newer format, which must not be replaced.
  if (isOurs && manifest.version !== SHARD_FORMAT.version) await readManifest(path);
  // Our journal vouches for a manifest that is missing or damaged, but not for other people's JSON.
  const isVouchedFor = manifest === undefined && (await listParts(path)).length > 0;
  const taken = [MANIFEST_FILE, SKIPPED_FILE].find((name) => existsSync(join(path, name)));
  if (taken && !isOurs && !isVouchedFor) {
    throw new UserError(`${join(path, taken)} was not written by Millrace. Choose another folder for --out.`);
  }
}

const pathsIn = (manifest?: Manifest): string[] =>
  [...(manifest?.files ?? []), ...Object.values(manifest?.assets ?? {})].map(({ path }) => path);

export class OutputFolder {
  readonly path: string;
  private readonly journal: string;

  private constructor(
    readonly intent: Intent,
    private readonly lock: FolderLock,
    /** The set that the folder holds. */
    public earlier: Manifest | undefined,
  ) {
    this.path = intent.out;
    this.journal = join(this.path, JOURNAL_FOLDER);
  }

  /** Locks the folder, and refuses one that holds other data. */
  static async open(intent: Intent): Promise<OutputFolder> {
    const { out, kind, given, isOther, replace } = intent;
    await refuseOthersFiles(out);
    const lock = await lockFolder(out);
    try {
      const earlier = await readManifest(out).catch(() => undefined);
      const folder = new OutputFolder(intent, lock, earlier);
      if (
        earlier &&
        !replace &&
        (earlier.kind !== kind || (given && (isOther(earlier) || !(await isSameData(out, earlier, given)))))
      )
        await folder.refuseOtherData();
      await mkdir(folder.journal, { recursive: true });
      return folder;
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  async provenance(): Promise<Provenance | undefined> {
    return this.earlier && readProvenance(this.path, this.earlier);
  }

  /** Whether the folder's set is undamaged. */
  async isWhole(): Promise<boolean> {
    const verified = openShards(this.path).then((shards) => shards.verify().then(() => true));
    return (await unlessThrown(UserError, verified)) ?? false;
  }

  async isUpToDate(): Promise<boolean> {
    const { request } = this.intent;
    // A file that could not be read may open by now.
    if (this.earlier?.skipped.unreadable) return false;
    return request !== undefined && (await this.provenance())?.request === request && this.isWhole();
  }

  async refuseOtherData(): Promise<void> {
    if (!this.earlier) return;
    await this.refuseIfInUse();
    const { kind, inputs } = this.earlier;
    const from =
      inputs.train.length > 0 ? ` from ${inputs.train[0]}${inputs.train.length > 1 ? ' and more' : ''}` : '';
    const wayOut = this.intent.isPipeline ? '`out`, or pass `replace: true`' : '--out, or add --replace';
    throw new UserError(
      `${this.path} already holds other data: ${rowsName(kind)}${from}. Choose another ${wayOut} to delete that set.`,
    );
  }

  /** To be called as soon as it is known that some of the earlier set's files would go. */
  async refuseIfInUse(): Promise<void> {
    const user = this.earlier && (await findUser(this.path));
    if (!user) return;
    throw new UserError(
      `${this.path} is in use by a run (${user}), and this would replace its shards. Let it finish, stop it, or choose another --out.`,
    );
  }

  /** The file takes its place when the set is published. */
  async writeShard(path: string, bytes: Uint8Array): Promise<void> {
    this.lock.confirm();
    await mkdir(dirname(pendingPath(this.path, path)), { recursive: true });
    await writeDurably(pendingPath(this.path, path), bytes);
  }

  /** Lists what was skipped, and returns the list's path. */
  private async listSkipped({ surveyed, parts }: SkipLists, folder = this.path): Promise<string> {
    const out = this.path;
    const linesOf = (skipped: readonly Skipped[]): string =>
      skipped.map((entry) => `${JSON.stringify(entry)}\n`).join('');
    async function* lines(): AsyncGenerator<string> {
      yield linesOf(surveyed);
      for (const name of parts) yield linesOf((await readRecord(out, name))?.skipped ?? []);
    }
    await writeDurably(join(folder, SKIPPED_FILE), lines());
    return join(folder, SKIPPED_FILE);
  }

  /** Refuses if there are no rows, or none in a split that was given inputs. */
  async requireRows(
    { kind, rows, inputs, skipped }: Manifest,
    lists: SkipLists,
    first?: Skipped,
  ): Promise<void> {
    const empty = SPLITS.find((split) => inputs[split].length > 0 && rows[split] === 0);
    const hasNothing = SPLITS.every((split) => rows[split] === 0);
    if (!hasNothing && !empty) return;
    const role = { train: 'training', val: 'validation', test: 'test' }[empty ?? 'train'];
    const lack = hasNothing ? `No usable ${rowsName(kind)} were found.` : `There is no ${role} data.`;
    if (!first) throw new UserError(lack);
    const counts = Object.entries(skipped).map(([reason, count]) => `${count} ${reason}`);
    // The earlier set's list is not touched.
    const list = await this.listSkipped(lists, this.earlier ? this.journal : this.path);
    throw new UserError(
      `${lack} Skipped: ${counts.join(', ')}. The first is ${first.source}: ${first.detail}. All are listed in ${list}.`,
    );
  }

  async publish(manifest: Manifest, lists: SkipLists): Promise<void> {
    const { path: out, earlier, intent } = this;
    this.lock.confirm();
    const paths = new Set(pathsIn(manifest));
    const isReplacing = pathsIn(earlier).some((path) => !paths.has(path));
    if (isReplacing) {
      await this.refuseIfInUse();
      // It names the files to delete, also after a kill.
      await writeDurably(join(this.journal, MANIFEST_FILE), JSON.stringify(earlier));
    }
    if (intent.given) await writeProvenance(out, manifest, intent.given, intent.request);
    await unlessMissing(rename(pendingPath(out, PLACEMENTS), placementsPath(out, manifest)));
    const folders = new Set([...paths].map((path) => join(out, dirname(path))));
    for (const folder of folders) await mkdir(folder, { recursive: true });
    for (const path of paths) await unlessMissing(rename(pendingPath(out, path), join(out, path)));
    for (const folder of folders) await syncFolder(folder);
    await this.listSkipped(lists);
    await writeDurably(join(out, MANIFEST_FILE), `${JSON.stringify(manifest, null, 2)}\n`);
    this.earlier = manifest;
    await rm(join(this.journal, SKIPPED_FILE), { force: true });
    await this.tidy();
  }

  /** Removes the files of ours that the folder's set does not rest on. */
  async tidy(): Promise<void> {
    const { path: out, earlier: manifest, journal } = this;
    await rm(pendingPath(out, ''), { recursive: true, force: true });
    // The journal's records vouch for the list of skips.
    if (!manifest) return;
    const replaced = await readManifest(journal).catch(() => undefined);
    // A run may have opened the replaced set just before it went.
    if (replaced && (await findUser(out))) return;
    const [listed, parts] = [new Set(pathsIn(manifest)), await listParts(out)];
    for (const path of [
      ...pathsIn(replaced),
      ...parts.flatMap((name) => SPLITS.map((split) => shardPath(name, split))),
    ])
      if (!listed.has(path)) await rm(join(out, path), { force: true });
    const needed = partsOf(manifest, parts);
    for (const name of parts) if (!needed.has(name.id)) await rm(recordPath(out, name), { force: true });
    for (const name of await readdir(journal)) {
      const isStale =
        name.endsWith('.partial') ||
        (/^(inputs|placements)-/.test(name) && !name.includes(manifest.last_part));
      if (isStale || name === MANIFEST_FILE) await rm(join(journal, name), { force: true });
    }
  }

  close(): void {
    this.lock.release();
  }
}
