// A thin binding of the driver API, apart from the backend's so that it can be misused.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';

const library = koffi.load(process.env.MILLRACE_CUDA_DRIVER);
const errorName = library.func('int cuGetErrorName(int, _Out_ const char**)');
const readReport = library.func('const char* millraceStandInReport(int)');

export class DriverError extends Error {}

function bind(name, ...parameters) {
  const call = library.func(name, 'int', parameters);
  return (...values) => {
    const status = call(...values);
    if (status === 0) return;
    const text = [null];
    errorName(status, text);
    throw new DriverError(text[0]);
  };
}

/** For a call whose first parameter is its result. */
function bindMaker(name, ...parameters) {
  const call = bind(name, 'void*', ...parameters);
  return (...values) => {
    const result = new BigUint64Array(1);
    call(result, ...values);
    return Number(result[0]);
  };
}

const long = 'uint64_t';
export const init = bind('cuInit', 'int');
export const driverVersion = bindMaker('cuDriverGetVersion');
export const cardCount = bindMaker('cuDeviceGetCount');
export const attribute = bindMaker('cuDeviceGetAttribute', 'int', 'int');
export const retainContext = bindMaker('cuDevicePrimaryCtxRetain', 'int');
export const setContext = bind('cuCtxSetCurrent', long);
export const allocate = bindMaker('cuMemAlloc_v2', long);
export const free = bind('cuMemFree_v2', long);
export const freePinned = bind('cuMemFreeHost', 'void*');
export const copyToCard = bind('cuMemcpyHtoDAsync_v2', long, 'void*', long, long);
export const copyToHost = bind('cuMemcpyDtoHAsync_v2', 'void*', long, long, long);
export const copyOnCard = bind('cuMemcpyDtoDAsync_v2', long, long, long, long);
export const fill = bind('cuMemsetD32Async', long, 'uint32_t', long, long);
export const createStream = bindMaker('cuStreamCreate', 'int');
export const synchronise = bind('cuStreamSynchronize', long);
export const waitForEvent = bind('cuStreamWaitEvent', long, long, 'int');
export const createEvent = bindMaker('cuEventCreate', 'int');
export const record = bind('cuEventRecord', long, long);
export const queryEvent = bind('cuEventQuery', long);
export const synchroniseEvent = bind('cuEventSynchronize', long);
export const setAttribute = bind('cuFuncSetAttribute', long, 'int', 'int');
export const loadText = bindMaker('cuModuleLoadDataEx', 'const char*', 'int', 'void*', 'void*');
export const getFunction = bindMaker('cuModuleGetFunction', long, 'const char*');
export const createGraph = bindMaker('cuGraphCreate', 'uint32_t');
export const instantiate = bindMaker('cuGraphInstantiate_v2', long, 'void*', 'void*', long);
export const launchGraph = bind('cuGraphLaunch', long, long);
export const destroyExecutable = bind('cuGraphExecDestroy', long);
export const destroyGraph = bind('cuGraphDestroy', long);
const addKernelNode = bindMaker('cuGraphAddKernelNode', long, 'void*', long, 'void*');
const setNodeParameters = bind('cuGraphExecKernelNodeSetParams', long, long, 'void*');
const getName = bind('cuDeviceGetName', 'void*', 'int', 'int');
const getMemoryInfo = bind('cuMemGetInfo_v2', 'void*', 'void*');
const allocatePinned = bind('cuMemHostAlloc', '_Out_ void**', long, 'int');
const launchKernel = bind('cuLaunchKernel', long, ...Array(7).fill('uint32_t'), long, 'void*', 'void*');

export const report = (reset = 0) => JSON.parse(readReport(reset));
export const ptxOf = (name) => readFileSync(join(process.env.PTX_FOLDER, `${name}.ptx`), 'utf8');
export const addressOf = (array) => BigInt(koffi.address(array));
export const textOf = (bytes) => String.fromCharCode(...bytes.subarray(0, bytes.indexOf(0)));
export const load = (name) => loadText(ptxOf(name), 0, null, null);

export function open(card = 0) {
  init(0);
  setContext(retainContext(card));
}

export function nameOf(card) {
  const name = new Uint8Array(256);
  getName(name, name.length, card);
  return textOf(name);
}

export function memoryInfo() {
  const [left, total] = [new BigUint64Array(1), new BigUint64Array(1)];
  getMemoryInfo(left, total);
  return [Number(left[0]), Number(total[0])];
}

export function pinnedFloats(count) {
  const pointer = [null];
  allocatePinned(pointer, 4 * count, 0);
  return new Float32Array(koffi.view(pointer[0], 4 * count));
}

export function upload(array) {
  const address = allocate(array.byteLength);
  copyToCard(address, array, array.byteLength, 0);
  return address;
}

export function download(address, count, Kind = Float32Array, stream = 0) {
  const array = new Kind(new ArrayBuffer(count * Kind.BYTES_PER_ELEMENT));
  copyToHost(array, address, array.byteLength, stream);
  synchronise(stream);
  return [...array];
}

/** The kernels here take 64-bit parameters only. They go in one buffer, unless `byPointers`. */
export function launch(
  kernel,
  { grid = [1], block = [32], shared = 0, stream = 0, byPointers = false },
  ...values
) {
  const held = new BigUint64Array(new ArrayBuffer(8 * values.length + 8));
  held.set([...values, 8 * values.length].map(BigInt));
  const at = (index) => addressOf(held) + BigInt(8 * index);
  const pointers = byPointers ? BigUint64Array.from(values, (_, i) => at(i)) : null;
  const extra = byPointers ? null : BigUint64Array.of(1n, at(0), 2n, at(values.length), 0n);
  const extent = ([x, y = 1, z = 1]) => [x, y, z];
  launchKernel(kernel, ...extent(grid), ...extent(block), shared, stream, pointers, extra);
}

/** Calls `use` with a node of one warp, and then wipes the arguments, which the driver must have copied. */
function withNode(kernel, values, use) {
  const held = new BigUint64Array(new ArrayBuffer(16 * values.length));
  const at = (index) => addressOf(held) + BigInt(8 * index);
  held.set([...values.map(BigInt), ...values.map((_, i) => at(i))]);
  const node = new BigUint64Array(new ArrayBuffer(56));
  node.set([BigInt(kernel), 0n, 0n, 0n, 0n, at(values.length), 0n]);
  new Uint32Array(node.buffer).set([1, 1, 1, 32, 1, 1], 2);
  const result = use(node);
  held.fill(0n);
  return result;
}

export const addNode = (graph, after, kernel, ...values) =>
  withNode(kernel, values, (node) =>
    addKernelNode(graph, BigUint64Array.from(after, BigInt), after.length, node),
  );

export const updateNode = (executable, node, kernel, ...values) =>
  withNode(kernel, values, (given) => setNodeParameters(executable, node, given));
