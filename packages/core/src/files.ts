// Durable writes and checksums, for everything that must survive a kill or a power cut.
import { createHash } from 'node:crypto';
import { constants, createReadStream, existsSync } from 'node:fs';
import { access, mkdir, open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { atPath, codeOf } from './errors.js';

/** Of the parts, one after another. */
export function sha256(...parts: (Uint8Array | string)[]): string {
  return parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest('hex');
}

export async function sha256OfFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) hash.update(chunk as Buffer);
  return hash.digest('hex');
}

/** Makes a folder's new and renamed entries durable. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

/** Creates a folder and those above it. On a read-only disk, `mkdir` alone would say that there is no such folder. */
export async function makeFolder(path: string): Promise<void> {
  try {
    await mkdir(path, { recursive: true });
  } catch (error) {
    let nearest = path;
    while (!existsSync(nearest) && nearest !== dirname(nearest)) nearest = dirname(nearest);
    if (codeOf(error) === 'ENOENT') await access(nearest, constants.W_OK);
    throw error;
  }
}

/** Where a file or folder is written before it takes its name. */
export function partialPath(path: string): string {
  return join(dirname(path), `.${basename(path)}.partial`);
}

/**
 * `write` makes a file or folder under another name, and puts it on disk. It then takes its own name, or is removed.
 * An error names it as `shown`.
 */
export async function publishDurably(
  path: string,
  write: (partial: string) => Promise<void>,
  shown = path,
): Promise<void> {
  const partial = partialPath(path);
  try {
    await write(partial);
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { recursive: true, force: true }).catch(() => {});
    throw atPath(error, shown);
  }
  await syncFolder(dirname(path));
}

/**
 * Readers see the old content or the new, and the new content is on disk when this resolves.
 * Not write-file-atomic, which ignores a short write and so publishes half a file when the disk fills up.
 */
export async function writeDurably(path: string, content: Parameters<typeof writeFile>[1]): Promise<void> {
  // A link keeps pointing at the file, and the file keeps its permissions.
  const target = (await unlessMissing(realpath(path))) ?? path;
  const write = async (partial: string): Promise<void> =>
    writeFile(partial, content, { flush: true, mode: (await unlessMissing(stat(target)))?.mode });
  await publishDurably(target, write, path);
}

/** A Buffer over the same memory. */
export function asBuffer(view: ArrayBufferView): Buffer {
  return Buffer.from(view.buffer, view.byteOffset, view.byteLength);
}

/** Resolves to `undefined` where the operation's file does not exist. */
export async function unlessMissing<T>(operation: Promise<T>): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}
