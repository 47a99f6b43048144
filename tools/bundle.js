// Copies what each package publishes into bundle/, from where an installed `millrace` loads it. npm's own
// bundleDependencies would also pack every third-party dependency, with this machine's binaries.
import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');
rmSync(join(root, 'bundle'), { recursive: true, force: true });

for (const name of readdirSync(join(root, 'packages')).filter((name) => !name.startsWith('.'))) {
  const from = join(root, 'packages', name);
  const { files } = JSON.parse(readFileSync(join(from, 'package.json'), 'utf8'));
  const leftOut = files.filter((path) => path.startsWith('!')).map((path) => join(from, path.slice(1)));
  for (const path of ['package.json', ...files.filter((path) => !path.startsWith('!'))]) {
    // Under a node_modules folder the packages find each other by name.
    cpSync(join(from, path), join(root, 'bundle', 'node_modules', '@millrace', name, path), {
      recursive: true,
      filter: (source) => !leftOut.includes(source) && !source.endsWith('.d.ts'),
    });
  }
}
