// tfjs-node-gpu on conda-forge's CPU libtensorflow. It needs LD_PRELOAD, so all of it runs in other processes.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { OPERATION_CASES } from '@millrace/tensor/internal';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { entriesOf, json, refusal, ROOT, run, start, until } from '#support/command.js';
import { scratch } from '#support/scratch.js';
import { MODEL_CASES } from '../../tools/dist/gpu/models.js';

const LIBRARY = process.env.MILLRACE_LIBTENSORFLOW;
if (!LIBRARY) throw new Error('Run: export MILLRACE_LIBTENSORFLOW=$(tools/setup-libtensorflow.sh)');

const cache = scratch();
const home = join(cache, 'millrace', 'tensorflow');
const plain = { XDG_CACHE_HOME: cache, CUDA_VISIBLE_DEVICES: '-1', MILLRACE_STAND_IN: '', LD_PRELOAD: '' };
const preloaded = { ...plain, LD_PRELOAD: join(LIBRARY, 'lib', 'libstdc++.so.6') };
const standIn = { ...preloaded, MILLRACE_STAND_IN: '1' };

/** Node as it is from version 23 on. */
const WITHOUT_OLD_HELPERS = `data:text/javascript,import util from 'node:util';delete util.isNullOrUndefined;delete util.isArray`;
const node = (script, ...args) =>
  run([join(ROOT, script), ...args], {
    command: [process.execPath, '--import', WITHOUT_OLD_HELPERS],
    env: standIn,
  });

/** Links stand for the library's 400 MB. */
function archive() {
  const folder = scratch();
  for (const part of ['lib', 'include']) symlinkSync(join(LIBRARY, part), join(folder, part));
  return execFileSync('tar', ['-cz', '-C', folder, 'lib', 'include']);
}

const whole = archive();
const checksum = createHash('sha256').update(whole).digest('hex');
const requests = [];
const server = createServer(({ url }, response) => {
  requests.push(url);
  if (url === '/whole.tar.gz') return response.end(whole);
  if (url === '/login.tar.gz') return response.end('<html>Sign in to use this network</html>');
  if (url === '/absent.tar.gz') return response.writeHead(404).end();
  response
    .writeHead(200, { 'content-length': 1e6 })
    .write('x', () => url === '/cut.tar.gz' && response.destroy());
});
const address = (name) => `http://127.0.0.1:${server.address().port}/${name}.tar.gz`;
afterAll(() => server.close().closeAllConnections());

let setup;
beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  setup = await json(['setup', 'tensorflow', '--from', address('whole'), '--sha256', checksum], {
    env: plain,
  });
});

describe.concurrent('on the stand-in', () => {
  it("agrees with the CPU in every operation and in twenty steps of each model, without Node's old helpers", async () => {
    for (const [kind, cases] of Object.entries({ operation: OPERATION_CASES, model: MODEL_CASES })) {
      const names = ['the device', ...Object.keys(cases)];
      const { stdout, stderr } = await node(
        'tools/dist/gpu-check/checker.js',
        'tensorflow',
        kind,
        ...names.slice(1),
      );
      const verdicts = stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      expect(
        names.filter((_, i) => !verdicts[i]?.passes),
        stdout + stderr,
      ).toEqual([]);
    }
  });

  it('survives a want of memory, moves its checkpoints, and frees what it makes', async () => {
    const { status, stdout, stderr } = await node('test/gpu/tensorflow-trials.js', scratch());
    expect(status, stdout + stderr).toBe(0);
    expect(stdout).toBe('done\n');
  });

  it('is refused unless a stand-in is allowed', async () => {
    const message = await refusal(['train', 'grp', '--device', 'tensorflow'], {
      cwd: scratch(),
      env: preloaded,
    });
    expect(message).toMatch(/stand-in.*libtensorflow 2.* on the CPU.*CUDA_VISIBLE_DEVICES/);
  });

  it('is listed by doctor as a stand-in, which auto does not take', async () => {
    const { devices, auto } = await json(['doctor'], { env: preloaded });
    expect(devices.at(-1)).toMatchObject({ device: 'tensorflow', status: 'stand-in', kernels: 'portable' });
    expect(auto).not.toBe('tensorflow');
  });
});

// These take turns at the set-up's lock, beside the tests above.
describe.concurrent('setup tensorflow', () => {
  it.sequential('downloads once', async () => {
    expect(setup).toMatchObject({
      device: 'tensorflow',
      folder: join(home, 'current'),
      version: '2.19.1',
      sha256: checksum,
    });
    expect(await json(['setup', 'tensorflow', '--from', address('whole')], { env: plain })).toEqual(setup);
    expect(requests).toEqual(['/whole.tar.gz']);
  });

  it.sequential(
    'keeps the set-up that there is when it is interrupted, and lets no second one start',
    async () => {
      const { child, ended } = start(['setup', 'tensorflow', '--from', address('endless')], { env: plain });
      await until(() => requests.includes('/endless.tar.gz'));
      expect(await refusal(['setup', 'tensorflow', '--from', LIBRARY], { env: plain })).toMatch(
        /is in use by process/,
      );
      child.kill('SIGINT');
      expect((await ended).status).toBe(130);
      expect(entriesOf(home)).toEqual(['.lock', 'current']);
    },
  );

  it.sequential(
    'says what is wrong with a source, and keeps the set-up that there is',
    async ({ onTestFinished }) => {
      const { setUpTensorflow } = await import('@millrace/tensor/internal');
      const earlier = { ...process.env };
      onTestFinished(() => void (process.env = earlier));
      process.env = { ...earlier, XDG_CACHE_HOME: cache };
      const [headless, broken] = [scratch(), scratch()];
      symlinkSync(join(LIBRARY, 'lib'), join(headless, 'lib'));
      symlinkSync(join(LIBRARY, 'lib'), join(broken, 'lib'));
      mkdirSync(join(broken, 'include/tensorflow/c/eager'), { recursive: true });
      writeFileSync(join(broken, 'include/tensorflow/c/eager/c_api.h'), '');
      const binding = readFileSync(join(home, 'current', 'tfjs_binding.node'));

      const expectRefusal = (from, message, sha256) =>
        expect(setUpTensorflow({ from, sha256 })).rejects.toMatchObject({
          name: 'DeviceError',
          message: expect.stringMatching(message),
        });
      await expectRefusal(address('absent'), /could not be downloaded \(HTTP 404\).*--from/);
      await expectRefusal(address('cut'), /could not be downloaded/);
      await expectRefusal(address('login'), /login.tar.gz could not be unpacked/);
      await expectRefusal(join(cache, 'nowhere'), /There is no .*nowhere/);
      await expectRefusal(headless, /has no include/);
      await expectRefusal(broken, /does not build against/);
      await expectRefusal(join(home, 'current', 'libtensorflow'), /Move it out first/);
      const [other, copy] = ['0'.repeat(64), join(scratch(), 'copy.tar.gz')];
      writeFileSync(copy, whole);
      for (const from of [address('whole'), copy])
        await expectRefusal(from, `checksum ${checksum}, not ${other}, so it was not unpacked`, other);
      await expectRefusal(LIBRARY, /--sha256 checks an archive/, checksum);
      // TensorFlow's own address has a checksum without being given one.
      const download = vi.spyOn(globalThis, 'fetch').mockResolvedValue(new Response(whole));
      if (process.arch === 'x64')
        await expectRefusal(undefined, /2\.9\.1\.tar\.gz has the SHA-256 checksum \w+, not [\da-f]{64}/);
      download.mockRestore();
      process.env.CXX = 'no-such-compiler';
      await expectRefusal(address('never'), /There is no no-such-compiler/);

      expect(requests).not.toContain('/never.tar.gz');
      expect(entriesOf(home)).toEqual(['.lock', 'current']);
      expect(readFileSync(join(home, 'current', 'tfjs_binding.node')).equals(binding)).toBe(true);
    },
  );
});
