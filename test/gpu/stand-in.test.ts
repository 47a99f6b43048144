// The stand-in CUDA driver is the only judge of the kernels that CI has, so it is tested like a product.
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

const execute = promisify(execFile);
const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const setUp = async (tool) => (await execute(pathOf(`../../tools/setup-${tool}.sh`))).stdout.trim();
const range = (count, valueAt = (i) => i) => Array.from({ length: count }, (_, i) => valueAt(i));
const sum = (values) => values.reduce((total, value) => total + value, 0);
let driver, folder;

/** Runs one of stand-in/scenarios.js. A pose's names get MILLRACE_STAND_IN_ before them. */
async function run([name, ...values], { CUDA_VISIBLE_DEVICES, ...pose } = {}) {
  const env = { MILLRACE_CUDA_DRIVER: driver, PTX_FOLDER: folder, CUDA_VISIBLE_DEVICES };
  for (const [key, value] of Object.entries(pose)) env[`MILLRACE_STAND_IN_${key}`] = String(value);
  const command = [pathOf('stand-in/scenarios.js'), name, ...values.map((value) => JSON.stringify(value))];
  const { stdout, stderr } = await execute(process.execPath, command, { env });
  return { ...JSON.parse(stdout), stderr };
}

async function resultOf(scenario, pose) {
  const { result, error, stderr } = await run(scenario, pose);
  expect(error, stderr).toBeNull();
  return result;
}

describe('the stand-in CUDA driver', () => {
  beforeAll(async () => {
    driver = process.env.MILLRACE_CUDA_DRIVER ?? (await setUp('cuda-stand-in'));
    folder = mkdtempSync(join(tmpdir(), 'stand-in-'));
    const [nvcc, cutlass] = await Promise.all([setUp('nvcc'), setUp('cutlass')]);
    const compile = async (name, target, version, ...flags) => {
      const path = join(folder, `${name}.ptx`);
      await execute(nvcc, [
        '-ptx',
        '-O3',
        '-w',
        `-arch=compute_${target}`,
        ...flags,
        pathOf(`stand-in/${name}.cu`),
        '-o',
        path,
      ]);
      writeFileSync(path, readFileSync(path, 'utf8').replace(/^\.version .*/m, `.version ${version}`));
    };
    const hostFlags = ['-std=c++17', '-shared', '-fPIC', '-ffp-contract=off', '-frounding-math', '-x', 'c++'];
    await Promise.all([
      compile('cute', 80, '7.4', '-I', cutlass),
      ...['faults', 'patterns', 'semantics'].map((name) => compile(name, 75, '7.0')),
      execute('c++', [...hostFlags, pathOf('stand-in/semantics.cu'), '-o', join(folder, 'semantics.so')]),
    ]);
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  describe('instructions', () => {
    test("arithmetic, conversions and the maths library give the host compiler's answers", async () => {
      const disagreements = Object.entries(await resultOf(['semantics']));
      expect(disagreements.length).toBeGreaterThan(70);
      expect(disagreements.filter(([, inputs]) => inputs)).toEqual([]);
    });

    test('shuffles, votes and atomics', async () => {
      const { values } = await resultOf([
        'pattern',
        'collectives',
        { block: [64] },
        ['output', 'zeros'],
        710,
      ]);
      const ballot = (t) => sum(range(32, (lane) => ((t - (t % 32) + lane) % 3 ? 0 : 2 ** lane))) | 0;
      const rows = [
        (t) => (t - (t % 8) + 5) ** 2,
        (t) => (t % 16 < 3 ? t : t - 3) ** 2,
        (t) => (t % 16 > 12 ? t : t + 3) ** 2,
        (t) => (t ^ 5) ** 2,
        ballot,
        (t) => Number(t >= 32),
        (t) => Number(t < 32),
        (t) => 15 << (t & 28),
        ...[22, 1, 0].map((value) => () => value),
      ];
      expect(values).toEqual([...rows.flatMap((row) => range(64, row)), 2016, -53, 10, 31, 4, 17]);
    });

    test('lanes that leave a loop at different times meet again after it', async () => {
      const steps = (n) => (n === 1 ? 0 : 1 + steps(n % 2 ? 3 * n + 1 : n / 2));
      const { values, report } = await resultOf(['pattern', 'collatz', {}, ['output'], 32], { COUNT: 1 });
      expect(values).toEqual(range(32, (i) => steps(i + 1)));
      expect(report.kernels.collatz.globalSectors).toBe(4);
    });

    test('grids and blocks of three dimensions, with a part of a warp', async () => {
      const { values } = await resultOf([
        'pattern',
        'positions',
        { grid: [2, 3, 4], block: [5, 3, 3] },
        ['output'],
        1080,
      ]);
      expect(values).toEqual(range(1080));
    });

    test('a parameter of 4 KB, indexed by thread', async () => {
      const { values } = await resultOf(['pattern', 'indexParameters', {}, ['output', ...range(511)], 64]);
      expect(values).toEqual(range(64, (i) => (i % 2 ? 0 : 8 * i)));
    });

    test('a call through a generic pointer to global, shared and local memory', async () => {
      const { values } = await resultOf([
        'pattern',
        'genericCall',
        {},
        ['input', 'output'],
        64,
        'Float32Array',
      ]);
      const expected = range(32, (t) => {
        const read = range(t + 1, (i) => i * ((t % 3) + 1));
        return [sum(read.filter((value) => value <= 20)), read[t] > 20 ? -1 : read[t]];
      });
      expect(values).toEqual(expected.flat());
    });

    const wholeNumbers = (count, step) => range(count, (i) => ((i * i + step * i) % 19) - 9);

    test('a tiled product', async () => {
      const [a, b] = [wholeNumbers(128 * 128, 3), wholeNumbers(128 * 128, 7)];
      expect(await resultOf(['product', a, b, 128])).toEqual(
        range(128 * 128, (i) => sum(range(128, (k) => a[(i & ~127) + k] * b[128 * k + (i & 127)]))),
      );
    });

    test("a bf16 product on NVIDIA's CuTe atoms, and its wait cut short", async () => {
      const [a, b] = [wholeNumbers(1024, 3), wholeNumbers(512, 7)];
      expect(await resultOf(['cute', a, b, 0], { CAPABILITY: 8.9 })).toEqual(
        range(512, (i) => sum(range(32, (k) => a[32 * (i >> 4) + k] * b[16 * k + (i & 15)]))),
      );
      expect((await run(['cute', a, b, 1], { CAPABILITY: 8.9 })).stderr).toContain(
        'before its cp.async was awaited',
      );
    });
  });

  describe('faults in kernels', () => {
    const [ADDRESS, FAILED] = ['ILLEGAL_ADDRESS', 'LAUNCH_FAILED'];
    const reversed = (t) => 63 - t;
    const same = (t) => t;
    test.concurrent.for([
      ['readPastEnd', ADDRESS, /offset 1024 of an allocation of 1024 bytes/, (t) => 192 + t],
      ['writeBeforeStart', ADDRESS, /offset -4 of an allocation/, same],
      ['misalignedVector', 'MISALIGNED_ADDRESS', /misaligned: 16 bytes/, (t) => 4 * (t % 8) + 3],
      ['sharedOverflow', ADDRESS, /offset 256 of a shared variable of 256 bytes/, same],
      ['dynamicSharedOverflow', ADDRESS, /offset 256 of a shared variable of 256 bytes/, reversed],
      ['localOverflow', ADDRESS, /offset 64 of local memory/, (t) => t % 16],
      ['readWithoutBarrier', FAILED, /race on shared.*another warp/, reversed],
      ['overwriteWithoutBarrier', FAILED, /race on shared.*another warp/, reversed],
      ['readWithoutSyncwarp', FAILED, /race on shared.*another lane of its warp writes/, (t) => t ^ 1],
      ['overwriteBroadcast', FAILED, /race on shared.*another lane of its warp reads/, () => 7],
      ['syncwarpOfOtherHalf', FAILED, /race on shared.*another lane/, (t) => t ^ 8],
      ['sameByte', FAILED, /race on shared.*another lane/, reversed],
      ['readDuringAtomics', FAILED, /race on shared/, () => 2016],
      ['barrierInHalfWarp', FAILED, /barrier in divergent code/, same],
      ['barriersApart', FAILED, /barrier in divergent code/, same],
      ['shuffleNamesAbsentLanes', FAILED, /names lanes that never reach it/, (t) => (t & 16 ? t : t ^ 1)],
      ['shuffleReadsOutsideMask', FAILED, /shuffle names an inactive lane/, (t) => t ^ 8],
      ['warpsShareGlobal', FAILED, /race on global.*another warp/, reversed],
      ['readOnlyLoadOfOutput', FAILED, /ld.global.nc reads/, same],
      ['blocksWriteOnePlace', FAILED, /race on global.*another block writes/, same, 2],
      ['blockReadsAnother', FAILED, /race on global.*another block/, reversed, 2],
      ['handoverWithoutFence', FAILED, /race on global.*another block/, (t) => 3 * (63 - t), 3],
      ['handoverWithoutBarrier', FAILED, /race on global/, (t) => 3 * (63 - t), 3],
      ['trapping', FAILED, /a trap[^]*thread \(37, 0, 0\)/, same],
    ])('%s', async ([name, status, message, expected, blocks = 1]) => {
      expect(await resultOf(['kernel', name, 0, blocks])).toEqual(range(64, expected).map(String));
      const { error, stderr } = await run(['kernel', name, 1, blocks]);
      expect(error).toBe(`CUDA_ERROR_${status}`);
      expect(stderr).toMatch(message);
      expect(stderr).toMatch(
        new RegExp(`PTX lines? \\d+[^]*in kernel ${name}, block \\(\\d, 0, 0\\), thread`),
      );
    });

    test('shared memory that nothing wrote is NaN', async () => {
      expect((await resultOf(['kernel', 'unwrittenShared', 0])).slice(62)).toEqual(['1', '0']);
      expect((await resultOf(['kernel', 'unwrittenShared', 1])).slice(62)).toEqual(['1', 'NaN']);
    });

    test('a fault is sticky', async () => {
      expect(await resultOf(['afterFault'])).toEqual([
        'CUDA_ERROR_LAUNCH_FAILED',
        'CUDA_ERROR_LAUNCH_FAILED',
      ]);
    });

    test('floating-point atomics are refused', async () => {
      const { error, stderr } = await run(['kernel', 'floatAtomic', 0]);
      expect([error, stderr]).toEqual([
        'CUDA_ERROR_INVALID_PTX',
        expect.stringContaining('floating-point atomic'),
      ]);
    });
  });

  describe('faults in the use of the driver', () => {
    test.concurrent.for([
      ['noWaitBetweenStreams', 'LAUNCH_FAILED', 'a race between streams: an upload and twice'],
      ['uploadOverInputInUse', 'LAUNCH_FAILED', 'a race between streams: twice and an upload'],
      ['uploadBetweenPartsInUse', 'LAUNCH_FAILED', 'both use offset 256'],
      ['pinnedReused', 'LAUNCH_FAILED', 'pinned memory was changed'],
      ['pinnedFreedEarly', 'ILLEGAL_ADDRESS', 'was freed before'],
      ['freedEarly', 'ILLEGAL_ADDRESS', 'was freed before'],
      ['memoryOfAnotherCard', 'ILLEGAL_ADDRESS', 'memory of another card'],
      ['noContext', 'INVALID_CONTEXT', 'no current context'],
      ['copyPastEnd', 'INVALID_VALUE', 'out of bounds'],
      ['graphWithoutOrder', 'NOT_SUPPORTED', 'may run at the same time'],
      ['graphOnFreedMemory', 'ILLEGAL_ADDRESS', 'was freed before'],
      ['updateOfDestroyedGraph', 'INVALID_HANDLE', 'is not a handle of this kind'],
      ['updateToAnotherKernel', 'INVALID_VALUE', "a node's kernel cannot change"],
      ['parametersTooLong', 'INVALID_VALUE', 'takes 16 bytes of parameters, and was given 24'],
    ])('%s', async ([name, status, message]) => {
      expect(await resultOf(['misuse', name, 0], { CARDS: 2 })).toBe(10);
      const { error, stderr } = await run(['misuse', name, 1], { CARDS: 2 });
      expect([error, stderr]).toEqual([`CUDA_ERROR_${status}`, expect.stringContaining(message)]);
    });

    test("a graph's update or destruction does not reach a launch that is queued", async () => {
      expect(await resultOf(['graphUpdate'])).toEqual({
        values: [20, 10],
        counts: [0, 2, 1, 4],
        afterwards: 'CUDA_ERROR_INVALID_HANDLE',
      });
    });

    test('fresh memory is NaN, and work runs only as far as the host has waited', async () => {
      expect(await resultOf(['deferral'])).toEqual([
        'NaN',
        ['CUDA_ERROR_NOT_READY', 100, 101],
        [null, 10, 101],
        [null, 10, 3],
      ]);
    });

    test.for([
      [7.5, 64],
      [8.9, 99],
      [9.0, 227],
      [12.0, 99],
    ])('limits of a launch at capability %d', async ([CAPABILITY, kilobytes]) => {
      const invalid = 'CUDA_ERROR_INVALID_VALUE';
      expect(await resultOf(['limits', 1024 * kilobytes], { CAPABILITY, IDLE: 1 })).toEqual({
        allowed: [null],
        refused: [invalid, invalid, invalid, invalid],
        raised: [invalid, null],
        onceRaised: null,
      });
    });
  });

  describe('poses', () => {
    const ptx = (version, target, body = '') =>
      `.version ${version}\n.target sm_${target}\n.address_size 64\n.entry k() { .reg .b32 %r<2>; ${body} ret; }`;
    test.concurrent.for([
      ['a module that suits', ptx('8.4', 75), {}, null, ''],
      ['a newer PTX', ptx('8.5', 75), {}, 'UNSUPPORTED_PTX_VERSION', 'Unsupported .version 8.5'],
      ['an old driver', ptx('7.0', 75), { DRIVER: 10020 }, 'INVALID_PTX', "current version is '6.5'"],
      ['an old card', ptx('7.0', 75), { CAPABILITY: 6.1 }, 'INVALID_PTX', 'higher than'],
      [
        'an unknown instruction',
        ptx('7.0', 75, 'frob.b32 %r0;'),
        {},
        'INVALID_PTX',
        'unknown instruction frob',
      ],
      ['an unknown modifier', ptx('7.0', 75, 'add.odd.s32 %r0, 1, 1;'), {}, 'INVALID_PTX', 'modifier .odd'],
      [
        'an instruction past the target',
        ptx('7.0', 75, 'cp.async.wait_all;'),
        {},
        'INVALID_PTX',
        'needs sm_80',
      ],
      ['a module cut short', ptx('7.0', 75).slice(0, -1), {}, 'INVALID_PTX', 'never closed'],
    ])('loading: %s', async ([, text, pose, status, message]) => {
      const { result, stderr } = await run(['load', text], pose);
      expect(result[0]).toBe(status && `CUDA_ERROR_${status}`);
      expect(stderr.includes('cuModuleGetFunction') ? stderr : result[1]).toContain(message);
    });

    test('several cards, some of them hidden, or none', async () => {
      expect(await resultOf(['cards'], { CARDS: 4, CAPABILITY: 9, CUDA_VISIBLE_DEVICES: '3,1,7,0' })).toEqual(
        ['Millrace stand-in 3 (sm_90)', 'Millrace stand-in 1 (sm_90)'],
      );
      expect((await run(['cards'], { CARDS: 0 })).error).toBe('CUDA_ERROR_NO_DEVICE');
      expect((await run(['cards'], { CUDA_VISIBLE_DEVICES: '' })).error).toBe('CUDA_ERROR_NO_DEVICE');
      expect((await run(['cards'], { INIT_ERROR: 803 })).error).toBe('CUDA_ERROR_SYSTEM_DRIVER_MISMATCH');
    });

    test('a full card and a lost card', async () => {
      expect(await resultOf(['fullCard'], { MEMORY: 4096 })).toEqual([
        [1096, 4096],
        'CUDA_ERROR_OUT_OF_MEMORY',
        null,
      ]);
      expect(await resultOf(['lostCard'], { LOST_AFTER: 2 })).toEqual([
        null,
        null,
        'CUDA_ERROR_UNKNOWN',
        'CUDA_ERROR_UNKNOWN',
      ]);
    });

    test('the seed decides the order of blocks', async () => {
      const [first, again, other] = await Promise.all(
        [1, 1, 2].map((SEED) => resultOf(['blockOrder'], { SEED })),
      );
      expect(again).toEqual(first);
      expect(other).not.toEqual(first);
      expect(first.toSorted((a, b) => a - b)).toEqual(range(16));
    });
  });

  describe('counters', () => {
    const strided = (stride, launches = 1) => [
      'pattern',
      'strided',
      { grid: [40] },
      ['input', 'output', stride],
      1280,
      'Float32Array',
      launches,
    ];

    test('bank conflicts', async () => {
      // The kernel, its stride, the lanes that share an element; then wavefronts, and the fewest there could be.
      const cases = [
        ['shared32', 1, 1, 1, 1],
        ['shared32', 2, 1, 2, 1],
        ['shared32', 32, 1, 32, 1],
        ['shared32', 33, 1, 1, 1],
        ['shared32', 32, 8, 4, 1],
        ['shared32', 1, 32, 1, 1],
        ['shared64', 1, 1, 2, 2],
        ['shared64', 2, 1, 4, 2],
        ['shared64', 1, 2, 1, 1],
        ['shared128', 1, 1, 4, 4],
        ['shared128', 8, 1, 32, 4],
        ['shared128', 9, 1, 4, 4],
        ['shared128', 1, 32, 2, 2],
      ];
      expect(await resultOf(['bankCosts', cases], { COUNT: 1 })).toEqual(
        cases.map((row) => [1, ...row.slice(3)]),
      );
    });

    // Each of 40 warps stores 128 bytes in 4 sectors, besides its load.
    test.for([
      [1, 128, 4, 5120],
      [2, 128, 8, 5120],
      [8, 128, 32, 5120],
      [0, 4, 1, 4],
    ])('sectors at a stride of %d', async ([stride, used, sectors, distinct]) => {
      expect((await resultOf(strided(stride), { COUNT: 1 })).report.kernels.strided).toMatchObject({
        globalBytesUsed: 40 * (used + 128),
        globalSectors: 40 * (sectors + 4),
        distinctBytes: distinct + 5120,
      });
    });

    test('a sample runs a few blocks of one launch and gives the counts of all', async () => {
      const whole = await resultOf(strided(2, 3), { COUNT: 1 });
      const sampled = await resultOf(strided(2, 3), { SAMPLE: 4 });
      expect(sampled.report.kernels.strided).toEqual({
        ...whole.report.kernels.strided,
        distinctBytes: 3 * (5 << 16),
      });
      expect(range(40).filter((block) => sampled.values[32 * block + 1])).toHaveLength(4);
      expect(await resultOf(strided(2, 3), { SAMPLE: 4, WHOLE: 'other,strided' })).toEqual(whole);
    });

    test('a sample stands for launches that differ only in their pointers', async () => {
      expect(await resultOf(['samples', [1, 8, 1]], { SAMPLE: 4 })).toEqual([
        [40 * 8, 4],
        [40 * 36, 4],
        [40 * 8, 0],
      ]);
    });

    test('idle kernels are counted and do nothing', async () => {
      const { values, report, afterReset } = await resultOf(strided(1, 3), { IDLE: 1 });
      expect(values).toEqual(range(1280, () => 0));
      expect(report).toEqual({
        ...{ launches: 3, uploads: 2, uploadedBytes: 5 << 16, readBacks: 1, synchronisations: 1 },
        ...{ allocations: 2, allocatedBytes: 5 << 16, graphLaunches: 0, graphUpdates: 0 },
        kernels: { strided: { launches: 3, blocks: 120, warpInstructions: 0 } },
      });
      expect(afterReset).toMatchObject({ launches: 0, uploads: 0 });
      expect(afterReset.kernels).toEqual({});
    });

    test('the report is written at exit', async () => {
      await resultOf(['blockOrder'], { REPORT: join(folder, 'report-%p.json') });
      const name = readdirSync(folder).find((name) => /^report-\d+\.json$/.test(name));
      expect(JSON.parse(readFileSync(join(folder, name), 'utf8')).kernels.takeTicket).toMatchObject({
        blocks: 16,
      });
    });
  });
});
