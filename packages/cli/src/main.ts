import { CommanderError } from 'commander';
import { MODULE } from './flag-values.js';
import type { Interrupted } from './interrupt.js';
import { createProgram } from './program.js';
import { say } from './terminal.js';

const [DONE, OUR_FAULT, USERS_FAULT] = [0, 1, 2];

/** System errors that the user can do something about. */
const SYSTEM_ADVICE: Record<string, string> = {
  ENOSPC: 'the disk is full. Free some space and run the same command again; what was saved before is intact',
  EDQUOT:
    'the disk quota is used up. Free some space and run the same command again; what was saved before is intact',
  EFBIG:
    'the limit on file size is reached. Raise it and run the same command again; what was saved before is intact',
  EIO: 'the disk or the network file system reports an error',
  EBADF: 'it is not open for this',
  EACCES: 'permission is denied',
  EPERM: 'the operation is not permitted',
  EROFS: 'the file system is read-only',
  ENOENT: 'there is no such file or folder',
  EISDIR: 'it is a folder, where a file is needed',
  ENOTDIR: 'a part of the path is a file, where a folder is needed',
  EEXIST: 'it is a file, where a folder is needed',
  ENAMETOOLONG: 'the name is too long',
  ELOOP: 'its links go round in a circle',
};

function report(error: unknown, args: readonly string[]): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? DONE : USERS_FAULT;
  const {
    name,
    message,
    stack,
    code = '',
    path,
  }: Partial<NodeJS.ErrnoException> = error instanceof Error ? error : {};
  // By name, so that --help need not load the packages that define these, and they may come from another rank.
  if (name === 'Interrupted') return (error as Interrupted).exitCode;
  if (name === 'UserError' || name === 'DeviceError') {
    say(`Error: ${message}`);
    return USERS_FAULT;
  }
  if (code in SYSTEM_ADVICE) {
    say(`Error: ${path ?? message}: ${SYSTEM_ADVICE[code]}.`);
    return USERS_FAULT;
  }
  if (name === 'RangeError' && message === 'Array buffer allocation failed') {
    say('Error: the memory has run out. To train in less, raise train.pieces or lower train.batch_size.');
    return USERS_FAULT;
  }
  const suspects = [...args.filter((word) => MODULE.test(word)), 'Millrace'];
  say([`This is a fault in ${suspects.join(' or in ')}.`, (stack ?? String(error)).split(/\n(?= {4}at )/)]);
  return OUR_FAULT;
}

const ignore = (): void => {};

/** Runs one `millrace` command and returns its exit status. */
export async function main(args: readonly string[]): Promise<number> {
  // A closed pipe or terminal must not end a run.
  for (const stream of [process.stdout, process.stderr]) stream.off('error', ignore).on('error', ignore);
  try {
    await createProgram().parseAsync(args, { from: 'user' });
    return DONE;
  } catch (error) {
    return report(error, args);
  }
}
