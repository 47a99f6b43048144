// Gets a libtensorflow into a folder: downloaded, unpacked from an archive, or linked to where it is.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, existsSync, realpathSync, statSync } from 'node:fs';
import { mkdir, rm, symlink } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { DeviceError } from '../gpu.js';
import { tensorflowHome } from './installation.js';

export interface Fetching {
  /** The checksum that an archive must have, in hexadecimal. */
  readonly sha256?: string;
  readonly signal?: AbortSignal;
  /** `total` is infinite if the server does not say. */
  readonly onBytes?: (done: number, total: number) => void;
}

const NEEDED = [
  'lib/libtensorflow.so',
  'lib/libtensorflow_framework.so',
  'include/tensorflow/c/eager/c_api.h',
];

export const isAddress = (source: string): boolean => /^https?:\/\//i.test(source);

async function download(address: string, path: string, { signal, onBytes }: Fetching): Promise<void> {
  const failed = (cause: string): DeviceError =>
    new DeviceError(
      `${address} could not be downloaded (${cause}). Try again, or fetch it another way and give the file to --from.`,
    );
  async function* chunks(): AsyncGenerator<Uint8Array> {
    try {
      const { ok, status, body, headers } = await fetch(address, { signal });
      if (!ok || !body) throw new Error(`HTTP ${status}`);
      const total = Number(headers.get('content-length')) || Infinity;
      let done = 0;
      for await (const chunk of body as AsyncIterable<Uint8Array>) {
        done += chunk.length;
        onBytes?.(done, total);
        yield chunk;
      }
    } catch (error) {
      signal?.throwIfAborted();
      const { message, cause } = error as Error;
      throw failed((cause instanceof Error && cause.message) || message);
    }
  }
  await pipeline(chunks, createWriteStream(path));
}

async function checksumOf(path: string, signal?: AbortSignal): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path)) {
    signal?.throwIfAborted();
    hash.update(chunk as Buffer);
  }
  return hash.digest('hex');
}

/** Gives the archive's checksum. One that is not the expected one is refused before tar sees it. */
async function unpack(
  archive: string,
  name: string,
  folder: string,
  { sha256, signal }: Fetching,
): Promise<string> {
  const found = await checksumOf(archive, signal);
  if (sha256 !== undefined && found !== sha256.toLowerCase()) {
    throw new DeviceError(
      `${name} has the SHA-256 checksum ${found}, not ${sha256}, so it was not unpacked. It is damaged or another file: ` +
        'try again, or give --from a copy that you trust.',
    );
  }
  await mkdir(folder);
  try {
    await promisify(execFile)('tar', ['-xf', resolve(archive), '--no-same-owner', '-C', folder], { signal });
  } catch (error) {
    signal?.throwIfAborted();
    const { stderr, message } = error as Error & { stderr?: string };
    throw new DeviceError(
      `${name} could not be unpacked (${(stderr || message).trim().split('\n')[0]}). ` +
        'It must be a whole tar archive of libtensorflow, with room on the disk for it.',
    );
  }
  return found;
}

/** People also name the `lib` folder, or the library in it. */
function prefixOf(path: string): string | undefined {
  if (!statSync(path).isDirectory())
    return /^libtensorflow\w*\.so/.test(basename(path)) ? dirname(dirname(path)) : undefined;
  return existsSync(join(path, 'libtensorflow.so')) ? dirname(path) : path;
}

/** Makes `folder`, which must not exist, hold the `lib` and `include` of the libtensorflow at `source`. Gives an archive's checksum. */
export async function placeLibrary(
  source: string,
  folder: string,
  options: Fetching,
): Promise<string | undefined> {
  let checksum;
  if (isAddress(source)) {
    const archive = `${folder}.download`;
    await download(source, archive, options);
    checksum = await unpack(archive, source, folder, options);
    await rm(archive);
  } else {
    if (!existsSync(source))
      throw new DeviceError(
        `There is no ${source}. Give --from a folder, a tar archive or an https address.`,
      );
    const prefix = prefixOf(realpathSync(source));
    if (prefix?.startsWith(realpathSync(tensorflowHome()) + sep))
      throw new DeviceError(`${source} is in the folder that a new set-up replaces. Move it out first.`);
    if (prefix && options.sha256 !== undefined)
      throw new DeviceError(`--sha256 checks an archive, and ${source} is not one. Leave it out.`);
    if (prefix) await symlink(prefix, folder);
    else checksum = await unpack(source, source, folder, options);
  }
  const missing = NEEDED.find((path) => !existsSync(join(folder, path)));
  if (missing) throw new DeviceError(`${source} is not a libtensorflow: it has no ${missing}.`);
  return checksum;
}
