// Where Open MPI's library is. Installations do not mix, so the launcher's own comes first.
import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

/** Open MPI 3 and 4 have the first number. Builds of Open MPI 5 have either. */
const NAMES = [40, 80].map((version) =>
  process.platform === 'darwin' ? `libmpi.${version}.dylib` : `libmpi.so.${version}`,
);

/** To try in order: the one that is named, or that of the launcher or of the mpirun on the PATH, or the system's. */
export function libraryPaths(env = process.env, launcher = `/proc/${process.ppid}/exe`): string[] {
  const { MILLRACE_MPI_LIBRARY: named, PATH = '' } = env;
  if (named) return [named];
  const onPath = PATH.split(delimiter)
    .map((folder) => join(folder, 'mpirun'))
    .find(existsSync);
  const beside = [launcher, onPath ?? '']
    .filter(existsSync)
    .flatMap((program) => ['lib', 'lib64'].map((lib) => join(dirname(realpathSync(program)), '..', lib)))
    .flatMap((folder) => NAMES.map((name) => join(folder, name)))
    .find(existsSync);
  return beside ? [beside] : NAMES;
}
