// The property that every kind of data must have: whatever is done to the inputs between conversions, no content is in
// two splits, none is lost, and a used folder ends with the rows and splits of a new one.
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { scratch } from '#support/scratch.js';
import { openShards, permutation, randomFor } from '@millrace/core';
import { expect } from 'vitest';

const SPLITS = ['train', 'val', 'test'];

/** A folder of input files, each with some contents, which are numbers. */
class Inputs {
  root = scratch();
  files = [];
  contents = 0;
  names = 0;

  constructor(subject, random) {
    Object.assign(this, { subject, random });
  }

  pick(files = this.files.filter(({ folder }) => folder.startsWith('pool'))) {
    return files[this.random.below(files.length)];
  }

  pathOf = ({ folder, inside, name }) => join(this.root, folder, inside, name);

  /** The first digits decide where it sorts. */
  newName = (ending) => `${100 + this.random.below(900)}-${this.names++}${ending}`;

  async write(ids, folder = `pool${this.random.below(2)}`) {
    const { ending, bytes, mayGzip = true, inside = '' } = await this.subject.fileOf(ids, this.random);
    const isPacked = mayGzip && this.random.below(4) === 0;
    const file = { ids, folder, inside, name: this.newName(isPacked ? `${ending}.gz` : ending) };
    mkdirSync(join(this.root, folder, inside), { recursive: true });
    writeFileSync(this.pathOf(file), isPacked ? gzipSync(bytes) : bytes);
    this.files.push(file);
  }

  async add(count) {
    for (let i = 0; i < count; i++)
      await this.write(
        Array.from({ length: 1 + this.random.below(this.subject.mostInFile ?? 1) }, () => this.contents++),
      );
  }

  move(file, folder) {
    const from = this.pathOf(file);
    Object.assign(file, { folder, name: this.newName(file.name.slice(file.name.indexOf('.'))) });
    mkdirSync(join(this.root, folder, file.inside), { recursive: true });
    renameSync(from, this.pathOf(file));
  }

  /** Some of a file's contents again, in another order. */
  copy(folder) {
    const { ids } = this.pick();
    const order = [...permutation(ids.length, this.random)].slice(this.random.below(ids.length));
    return this.write(
      order.map((i) => ids[i]),
      folder,
    );
  }

  options() {
    const folders = (start) =>
      [...new Set(this.files.map(({ folder }) => folder))]
        .filter((name) => name.startsWith(start))
        .map((name) => join(this.root, name));
    const [inputs, val, test] = ['pool', 'tuning', 'final'].map(folders);
    if (this.random.below(2)) inputs.reverse();
    return { inputs, ...(val.length > 0 && { val }), ...(test.length > 0 && { test }) };
  }
}

const times = async (count, change) => {
  for (let i = 0; i < count; i++) await change();
};

/** These leave every content in its split. */
const REARRANGEMENTS = {
  renames: (inputs) => times(5, () => inputs.move(inputs.pick(), `pool${inputs.random.below(2)}`)),
  'a moved folder'(inputs) {
    const from = inputs.root;
    renameSync(from, (inputs.root = join(scratch(), 'moved')));
  },
};

const CHANGES = {
  ...REARRANGEMENTS,
  copies: (inputs) => times(5, () => inputs.copy()),
  additions: (inputs) => inputs.add(6),
  'a removal'(inputs) {
    const file = inputs.pick();
    rmSync(inputs.pathOf(file));
    inputs.files.splice(inputs.files.indexOf(file), 1);
  },
  'copies for validation': (inputs) => times(2, () => inputs.copy('tuning')),
  'copies for testing': (inputs) => times(2, () => inputs.copy('final')),
  'moves to validation': (inputs) => times(2, () => inputs.move(inputs.pick(), 'tuning')),
};

/**
 * The `subject` has:
 * - `fileOf(ids, random)`: `{ ending, bytes, mayGzip?, inside? }` of a file with these contents, and the folder that
 *   it lies in within its input. Equal ids are equal content.
 * - `mostInFile`: how many contents a file may hold (1), and `files`: how many to start with (30).
 * - `convert({ inputs, val, test, out, seed })`: a promise of the conversion.
 * - `contentsIn(shards, split)`: a string or number for each row, which is equal for equal content.
 * - `splitsByName`: true if a file's name may decide its split.
 * - `holdsOut`: false if it takes no `val` and `test`.
 */
export async function expectSplitsToFollowContent(subject, seed) {
  const random = randomFor('splits', seed);
  const [inputs, used] = [new Inputs(subject, random), scratch()];
  async function rowsAfter(options) {
    await subject.convert({ ...options, seed });
    const [shards, rows] = [await openShards(options.out), {}];
    for (const split of SPLITS) rows[split] = (await subject.contentsIn(shards, split)).map(String).sort();
    return rows;
  }

  await inputs.add(subject.files ?? 30);
  let before = await rowsAfter({ ...inputs.options(), out: used });
  expect(before.val.length).toBeGreaterThan(0);
  const names = Object.keys(CHANGES).filter(
    (name) => subject.holdsOut !== false || !/validation|testing/.test(name),
  );
  const history = [];
  for (const place of permutation(names.length, random)) {
    history.push(names[place]);
    await CHANGES[names[place]](inputs);
    const [options, story] = [inputs.options(), `seed ${seed}, after ${history.join(', ')}`];
    const rows = await rowsAfter({ ...options, out: used });
    expect(rows, story).toEqual(await rowsAfter({ ...options, out: scratch() }));

    const distinct = SPLITS.flatMap((split) => [...new Set(rows[split])]);
    expect(distinct.length, `content in two splits: ${story}`).toBe(new Set(distinct).size);
    expect(distinct.length, `lost content: ${story}`).toBe(
      new Set(inputs.files.flatMap(({ ids }) => ids)).size,
    );
    const idsIn = (folder) =>
      new Set(inputs.files.flatMap((file) => (file.folder === folder ? file.ids : [])));
    if (options.test) expect(new Set(rows.test).size, story).toBe(idsIn('final').size);
    if (names[place] in REARRANGEMENTS && !subject.splitsByName) expect(rows, story).toEqual(before);
    before = rows;
  }
}
