import { join } from 'node:path';
import { expect, test } from 'vitest';
import { entriesOf, refusal } from '../support/command.js';
import { scratch } from '../support/scratch.js';

test.each(['grp', 'llama', 'decagon', 'embedding', 'classifier'])(
  'a run of %s that cannot fit is refused before it writes anything',
  async (model) => {
    const folder = scratch();
    const said = await refusal(['train', model, '--out', 'run'], {
      cwd: folder,
      env: { MILLRACE_MEMORY: '0.0001' },
    });
    expect(said).toMatch(/needs at least .* a smaller network/);
    expect(entriesOf(join(folder, 'run'))).toEqual([]);
  },
);
