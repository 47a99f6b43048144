// `node scenarios.js NAME ARGUMENTS...` runs one scenario and prints its result, or the driver's error, as JSON.
// Each needs a process of its own, since a pose is read once and a fault is sticky.
import { join } from 'node:path';
import koffi from 'koffi';
import * as card from './card.js';

const counting = (count) => Float32Array.from({ length: count }, (_, i) => i);
const kernelOf = (module, name) => card.getFunction(card.load(module), name);
const NON_BLOCKING = 1;
const MAX_DYNAMIC_SHARED = 8;

function errorOf(action) {
  try {
    action();
    return null;
  } catch (error) {
    if (error instanceof card.DriverError) return error.message;
    throw error;
  }
}

/** An upload from pinned memory on one stream, and a kernel that reads it on another. */
function pipeline() {
  card.open();
  const [uploads, compute] = [card.createStream(NON_BLOCKING), card.createStream(NON_BLOCKING)];
  const [input, output, pinned] = [card.allocate(1024), card.allocate(256), card.pinnedFloats(256)];
  pinned.set(counting(256));
  const kernels = card.load('faults');
  const order = (first, second) => {
    const event = card.createEvent(0);
    card.record(event, first);
    card.waitForEvent(second, event, 0);
  };
  return {
    ...{ uploads, compute, input, output, pinned, order },
    upload: (from = 0, to = 256) =>
      card.copyToCard(input + 4 * from, pinned.subarray(from), 4 * (to - from), uploads),
    run: (name = 'twice', options = {}) =>
      card.launch(card.getFunction(kernels, name), { stream: compute, ...options }, input, output),
    result: () => card.download(output, 32, Float32Array, compute)[5],
  };
}

/** A graph of two launches, which gives 4 times its input. */
function graphOfTwo(isChain = true) {
  card.open();
  const [kernels, graph] = [card.load('faults'), card.createGraph(0)];
  const twice = card.getFunction(kernels, 'twice');
  const [input, middle, output] = [card.upload(counting(32)), card.allocate(128), card.allocate(128)];
  const first = card.addNode(graph, [], twice, input, middle);
  const second = card.addNode(graph, isChain ? [first] : [], twice, middle, output);
  const executable = card.instantiate(graph, null, null, 0);
  const result = () => (card.launchGraph(executable, 0), card.download(output, 32)[5] / 2);
  return { kernels, graph, twice, input, middle, output, second, executable, result };
}

/** Each returns 10 unless `planted`. */
const misuses = {
  graphWithoutOrder: (planted) => graphOfTwo(!planted).result(),
  graphOnFreedMemory(planted) {
    const { middle, result } = graphOfTwo();
    if (planted) card.free(middle);
    return result();
  },
  updateOfDestroyedGraph(planted) {
    const { graph, executable, second, twice, middle, output, result } = graphOfTwo();
    if (planted) card.destroyGraph(graph);
    card.updateNode(executable, second, twice, middle, output);
    if (!planted) card.destroyGraph(graph);
    return result();
  },
  updateToAnotherKernel(planted) {
    const { kernels, executable, second, twice, middle, output, result } = graphOfTwo();
    card.updateNode(
      executable,
      second,
      planted ? card.getFunction(kernels, 'twiceTheEnds') : twice,
      middle,
      output,
    );
    return result();
  },
  noWaitBetweenStreams(planted) {
    const { upload, order, uploads, compute, run, result } = pipeline();
    upload();
    if (!planted) order(uploads, compute);
    run();
    const value = result();
    card.synchronise(uploads);
    return value;
  },
  uploadOverInputInUse(planted) {
    const { upload, order, uploads, compute, run, result } = pipeline();
    upload();
    order(uploads, compute);
    run();
    if (!planted) order(compute, uploads);
    upload();
    card.synchronise(uploads);
    return result();
  },
  // The kernel reads values 0 to 15 and 64 to 79.
  uploadBetweenPartsInUse(planted) {
    const { upload, order, uploads, compute, run, result } = pipeline();
    upload();
    order(uploads, compute);
    run('twiceTheEnds');
    upload(16, planted ? 65 : 64);
    const value = result();
    card.synchronise(uploads);
    return value;
  },
  pinnedReused(planted) {
    const { upload, order, uploads, compute, run, result, pinned } = pipeline();
    upload(0, 32);
    pinned[planted ? 31 : 32] = -1;
    order(uploads, compute);
    run();
    return result();
  },
  pinnedFreedEarly(planted) {
    const { upload, order, uploads, compute, run, result, pinned } = pipeline();
    upload();
    if (!planted) card.synchronise(uploads);
    card.freePinned(pinned);
    order(uploads, compute);
    run();
    return result();
  },
  freedEarly(planted) {
    const { upload, order, uploads, compute, run, result, input } = pipeline();
    upload();
    order(uploads, compute);
    run();
    if (!planted) card.synchronise(compute);
    card.free(input);
    return result();
  },
  memoryOfAnotherCard(planted) {
    card.open(planted ? 1 : 0);
    const input = card.upload(counting(32));
    card.synchronise(0);
    card.open(0);
    const output = card.allocate(128);
    card.launch(kernelOf('faults', 'twice'), {}, input, output);
    return card.download(output, 32)[5];
  },
  noContext(planted) {
    card.open();
    if (planted) card.setContext(0);
    return card.download(card.upload(counting(32)), 32)[10];
  },
  copyPastEnd(planted) {
    card.open();
    const copy = card.allocate(128);
    card.copyOnCard(copy + 4 * planted, card.upload(counting(32)), 128, 0);
    return card.download(copy, 32)[10];
  },
  parametersTooLong(planted) {
    card.open();
    const output = card.allocate(128);
    card.launch(kernelOf('faults', 'twice'), {}, card.upload(counting(32)), output, ...(planted ? [0] : []));
    return card.download(output, 32)[5];
  },
};

const scenarios = {
  misuse: (name, planted) => misuses[name](planted),

  kernel(name, planted, blocks = 1) {
    card.open();
    const output = card.allocate(1024);
    const shape = { grid: [blocks], block: [64], shared: 256 };
    card.launch(kernelOf('faults', name), shape, card.upload(counting(256)), output, planted);
    return card.download(output, 64).map(String);
  },

  afterFault: () => [errorOf(() => scenarios.kernel('trapping', 1)), errorOf(() => card.allocate(4))],

  graphUpdate() {
    const { executable, second, twice, input, output } = graphOfTwo();
    const other = card.allocate(128);
    card.launchGraph(executable, 0);
    card.updateNode(executable, second, twice, input, other);
    card.launchGraph(executable, 0);
    card.destroyExecutable(executable);
    const values = [output, other].map((address) => card.download(address, 32)[5]);
    const { launches, graphLaunches, graphUpdates, kernels } = card.report();
    const counts = [launches, graphLaunches, graphUpdates, kernels.twice.launches];
    return { values, counts, afterwards: errorOf(() => card.launchGraph(executable, 0)) };
  },

  deferral() {
    const { upload, order, uploads, compute, run, output, pinned } = pipeline();
    const fresh = String(card.download(output, 1)[0]);
    upload(0, 32);
    order(uploads, compute);
    run('twice', { byPointers: true });
    card.copyToHost(pinned.subarray(100), output + 20, 4, compute);
    const [done, filled] = [card.createEvent(0), card.createEvent(0)];
    card.record(done, compute);
    card.fill(output, 0x40400000, 1, compute);
    card.copyToHost(pinned.subarray(101), output, 4, compute);
    card.record(filled, compute);
    const look = (wait) => [errorOf(wait), pinned[100], pinned[101]];
    const query = () => card.queryEvent(done);
    return [fresh, look(query), look(query), look(() => card.synchroniseEvent(filled))];
  },

  limits(shared) {
    card.open();
    const kernel = kernelOf('faults', 'twice');
    const tryLaunch = (shape) => errorOf(() => card.launch(kernel, shape, 0, 0));
    return {
      allowed: [tryLaunch({ grid: [70000, 65535], block: [8, 8], shared: 49152 })],
      refused: [{ grid: [0] }, { grid: [1, 65536] }, { block: [65] }, { shared: 49153 }].map(tryLaunch),
      raised: [shared + 1, shared].map((bytes) =>
        errorOf(() => card.setAttribute(kernel, MAX_DYNAMIC_SHARED, bytes)),
      ),
      onceRaised: tryLaunch({ shared }),
    };
  },

  load(text) {
    card.open();
    const log = new Uint8Array(new ArrayBuffer(256));
    const [options, values] = [Int32Array.of(5, 6), BigUint64Array.of(card.addressOf(log), 256n)];
    const error = errorOf(() => card.getFunction(card.loadText(text, 2, options, values), 'k'));
    return [error, card.textOf(log)];
  },

  cards() {
    card.init(0);
    return Array.from({ length: card.cardCount() }, (_, i) => card.nameOf(i));
  },

  fullCard() {
    card.open();
    const held = card.allocate(3000);
    const whileHeld = [card.memoryInfo(), errorOf(() => card.allocate(2000))];
    card.free(held);
    return [...whileHeld, errorOf(() => card.allocate(2000))];
  },

  lostCard() {
    const { run } = pipeline();
    return [run, run, run, () => card.allocate(4)].map((call) => errorOf(call));
  },

  blockOrder() {
    card.open();
    const order = card.allocate(64);
    card.launch(
      kernelOf('faults', 'takeTicket'),
      { grid: [16], block: [1] },
      card.upload(new Int32Array(1)),
      order,
    );
    return card.download(order, 16, Int32Array);
  },

  /** Runs a kernel of patterns.cu. `input` and `zeros` stand for arrays, and `output` for the one returned. */
  pattern(name, shape, values, count, kind = 'Int32Array', launches = 1) {
    card.open();
    const output = card.upload(new Uint8Array(1 << 16));
    const arrays = { output, input: card.upload(counting(1 << 16)), zeros: output + 4 * 704 };
    const kernel = kernelOf('patterns', name);
    for (let i = 0; i < launches; i++)
      card.launch(kernel, shape, ...values.map((value) => arrays[value] ?? value));
    return {
      values: card.download(output, count, globalThis[kind]),
      report: card.report(1),
      afterReset: card.report(),
    };
  },

  /** For each launch, its sectors and how many of its blocks ran. Each has arrays of its own. */
  samples(strides) {
    card.open();
    const kernel = kernelOf('patterns', 'strided');
    return strides.map((stride) => {
      const output = card.allocate(4 * 1280);
      card.launch(kernel, { grid: [40] }, card.upload(counting(1 << 14)), output, stride);
      const ran = card.download(output, 1280).filter((value, i) => i % 32 === 1 && value).length;
      return [card.report(1).kernels.strided.globalSectors, ran];
    });
  },

  bankCosts(cases) {
    card.open();
    const [module, output] = [card.load('patterns'), card.allocate(512)];
    return cases.map(([name, stride, sharing]) => {
      card.launch(card.getFunction(module, name), { shared: 16384 }, output, stride, sharing);
      card.synchronise(0);
      const { sharedRequests, sharedWavefronts, sharedIdealWavefronts } = card.report(1).kernels[name];
      return [sharedRequests, sharedWavefronts, sharedIdealWavefronts];
    });
  },

  product(a, b, size) {
    card.open();
    const [left, right] = [a, b].map((values) => card.upload(Float32Array.from(values)));
    const output = card.allocate(4 * size * size);
    card.launch(
      kernelOf('patterns', 'product'),
      { grid: [size / 64, size / 64], block: [256] },
      left,
      right,
      output,
      size,
    );
    return card.download(output, size * size);
  },

  cute(a, b, skipsWait) {
    card.open();
    const toBFloat = (values) =>
      Uint16Array.from(new Uint32Array(Float32Array.from(values).buffer), (bits) => bits >>> 16);
    const output = card.allocate(4 * 512);
    card.launch(
      kernelOf('cute', 'cuteProduct'),
      { block: [64] },
      card.upload(toBFloat(a)),
      card.upload(toBFloat(b)),
      output,
      skipsWait,
    );
    return card.download(output, 512);
  },

  /** For each function of semantics.cu, the first inputs on which the stand-in and the host disagree, or null. */
  semantics() {
    card.open();
    const edges = [
      0n,
      1n,
      31n,
      32n,
      0x7fffffffn,
      0x80000000n,
      0xffffffffn,
      0x3f800000n,
      0x7f800000n,
      0x7fc00000n,
    ];
    edges.push(0x00400000n, 0x4f000000n, 0xc0200000n, 1n << 63n, (1n << 64n) - 1n, 0x7ff0n << 48n);
    let state = 1n;
    const random = () => (
      (state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n)),
      state ^ (state >> 29n)
    );
    const count = 8192;
    const words = BigUint64Array.from({ length: 3 * count }, (_, i) =>
      i < 3 * 4096 ? edges[(Math.floor(i / 3) >> (4 * (i % 3))) & 15] : random(),
    );
    const host = koffi.load(join(process.env.PTX_FOLDER, 'semantics.so'));
    const [module, input, output] = [card.load('semantics'), card.upload(words), card.allocate(8 * count)];
    const compare = (name) => {
      const expected = new BigUint64Array(count);
      host.func(name, 'void', ['void*', 'void*', 'int'])(words, expected, count);
      card.launch(card.getFunction(module, name), { grid: [count / 128], block: [128] }, input, output);
      const actual = card.download(output, count, BigUint64Array);
      // CUDA documents these functions to 4 units in the last place.
      const slack = name.startsWith('near') ? 4n : 0n;
      const i = actual.findIndex((bits, i) => bits > expected[i] + slack || bits < expected[i] - slack);
      return i < 0
        ? null
        : [...words.subarray(3 * i, 3 * i + 3), actual[i], expected[i]].map((bits) => bits.toString(16));
    };
    return Object.fromEntries(
      [...card.ptxOf('semantics').matchAll(/\.entry (\w+)/g)].map(([, name]) => [name, compare(name)]),
    );
  },
};

const [name, ...values] = process.argv.slice(2);
let result;
const error = errorOf(() => (result = scenarios[name](...values.map((value) => JSON.parse(value)))));
console.log(JSON.stringify({ result, error }));
