import { join } from 'node:path';
import { folderOf } from '#support/scratch.js';
import { expect, test } from 'vitest';
import { libraryPaths } from './mpi-library.js';

const installed = (library) => folderOf({ 'bin/mpirun': '', [library]: '' });

test.runIf(process.platform === 'linux')("the launcher's library is found under either of its names", () => {
  const [newer, older] = [installed('lib64/libmpi.so.80'), installed('lib/libmpi.so.40')];
  const env = { PATH: join(older, 'bin') };
  expect(libraryPaths(env, join(newer, 'bin', 'mpirun'))).toEqual([join(newer, 'lib64/libmpi.so.80')]);
  expect(libraryPaths(env, '')).toEqual([join(older, 'lib/libmpi.so.40')]);
  expect(libraryPaths({}, '')).toEqual(['libmpi.so.40', 'libmpi.so.80']);
  expect(libraryPaths({ ...env, MILLRACE_MPI_LIBRARY: 'mine.so' }, '')).toEqual(['mine.so']);
});
