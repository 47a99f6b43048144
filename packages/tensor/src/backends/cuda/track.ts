// A recorded step on a card: one graph of its launches. The blocks that they use go back to the pool between steps,
// where validation and other recordings find them, and a replay only needs them to be free.
//
// A kernel whose attributes vary is called again before each replay, with nothing launched. The arrays that it gives
// are collected for one upload, and a launch whose other arguments have changed is updated in the graph.
import type * as tf from '@tensorflow/tfjs';
import type { DataId, Recording, Track } from '../../replay/recording.js';
import { sizeOf } from '../backend.js';
import { sizeClassOf } from '../size-class.js';
import type { CudaBackend } from './backend.js';
import { DriverError } from './driver.js';
import { LaunchGraph } from './launch-graph.js';
import type { Launch } from './launcher.js';
import type { Block, MemoryPool } from './memory-pool.js';
import { bytesOf, stagedBytes } from './transfers.js';

/** Unread scores sit in blocks of this size between steps, so a recording keeps its own out of the pool. */
const SMALLEST_BYTES = sizeClassOf(1);

interface Node extends Launch {
  readonly parameters: Int32Array;
  /** Of its arrays, among all of the step's. */
  readonly offsets: number[];
}

/** A kernel's launches, by their places in the graph, and its scratch tensors. */
interface Call {
  readonly nodes: number[];
  readonly scratch: tf.TensorInfo[];
}

/** What the backend answers while a kernel is called again, since that call's tensors are gone. */
export interface Rerun {
  addressOf(dataId: DataId): number;
  nextScratch(): tf.TensorInfo;
}

export class CardTrack implements Track {
  private readonly nodes: Node[] = [];
  private readonly addresses = new Map<DataId, number>();
  private readonly blocks = new Set<Block>();
  private readonly owned: Block[] = [];
  /** The constant arrays that it reads, whose blocks last as long as they do. */
  readonly constants = new Set<ArrayBufferView>();
  /** The tensors that are made of the inputs. */
  private readonly uploads: (() => void)[] = [];
  private readonly results: (() => tf.TensorInfo)[] = [];
  private call: Call | undefined;
  private arrays = new Uint8Array();
  private arrayBytes = 0;
  private arraysAddress = 0;
  private graph: LaunchGraph | undefined;
  /** The card's count of queued work, if all of it was noted. */
  private queued: number;

  constructor(
    private readonly cuda: CudaBackend,
    private readonly pool: MemoryPool,
    readonly recording: Recording,
  ) {
    this.queued = cuda.card.queued;
    cuda.launcher.intercept = (launch) => this.add(launch);
  }

  noteAllocated(tensor: tf.TensorInfo, block: Block): void {
    this.recording.noteMade(tensor.dataId);
    this.blocks.add(block);
    if (this.recording.scratch) this.call?.scratch.push(tensor);
  }

  noteUsed(dataId: DataId, { address }: Block): void {
    this.recording.noteUsed(dataId);
    this.addresses.set(dataId, address);
  }

  /** A replay has these values in place before its first launch, so no earlier launch may share their block. */
  upload(dataId: DataId, bytes: number, values: () => ArrayBufferView): Block {
    const block = this.pool.take(bytes, this.blocks);
    const upload = (): void => this.cuda.transfers.upload(block.address, values());
    this.noted(upload);
    if (this.recording.isConstant(dataId)) this.own(block);
    else if (this.recording.made.has(dataId)) {
      this.blocks.add(block);
      this.uploads.push(upload);
    }
    return block;
  }

  kernel(first: () => void, again: () => void, varies: boolean): void {
    const call = this.callOf(first);
    if (varies) this.recording.actions.push(() => this.rerun(again, call));
  }

  /** What `work` launches and allocates is not counted as part of the call around it. */
  callOf(work: () => void): Call {
    const [outer, call] = [this.call, { nodes: [], scratch: [] }];
    this.call = call;
    work();
    this.call = outer;
    return call;
  }

  handOut(result: tf.TensorInfo): tf.TensorInfo {
    const { cuda, pool, blocks } = this;
    const [address, bytes] = [cuda.address(result), 4 * sizeOf(result)];
    function copy(): tf.TensorInfo {
      const block = pool.take(bytes, blocks);
      cuda.card.cu.cuMemcpyDtoDAsync_v2(block.address, address, bytes, cuda.card.stream);
      return cuda.tensorIn(block, result.shape, result.dtype);
    }
    this.results.push(copy);
    return this.noted(copy);
  }

  stop(): void {
    this.cuda.track = this.cuda.launcher.intercept = undefined;
    if (this.cuda.card.queued !== this.queued) this.recording.postpone('moves data outside its launches');
  }

  complete(): void {
    if (!this.isIntact()) return this.recording.postpone('has lost some of its memory');
    try {
      this.placeArrays();
      this.buildGraph();
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      // Ordinary steps need no graph, and will report a card that is lost or full.
      return this.recording.abandon(`is refused as a graph (${error.code})`);
    }
    for (const block of this.blocks) {
      if (block.bytes > SMALLEST_BYTES) continue;
      this.blocks.delete(block);
      this.own(block);
    }
  }

  isIntact(): boolean {
    for (const block of this.blocks) if (block.users !== 0) return false;
    return true;
  }

  replay(): tf.TensorInfo[] {
    for (const action of this.recording.actions) action();
    for (const upload of this.uploads) upload();
    this.cuda.transfers.upload(this.arraysAddress, this.arrays);
    (this.graph as LaunchGraph).launch();
    return this.results.map((copy) => copy());
  }

  dispose(): void {
    for (const block of this.owned.splice(0)) this.pool.release(block);
    this.graph?.dispose();
    this.graph = undefined;
  }

  private own(block: Block): void {
    this.pool.retain(block);
    this.owned.push(block);
  }

  private noted<T>(queue: () => T): T {
    const before = this.cuda.card.queued;
    const result = queue();
    this.queued += this.cuda.card.queued - before;
    return result;
  }

  private add(launch: Launch): void {
    const { launcher } = this.cuda;
    const parameters = launcher.parameters.slice(0, launch.kernel.parameterBytes / 4);
    const offsets = launch.arrays.map((array) => {
      const offset = this.arrayBytes;
      this.arrayBytes += stagedBytes([array]);
      return offset;
    });
    this.call?.nodes.push(this.nodes.length);
    this.nodes.push({
      ...launch,
      arrays: launch.arrays.map((array) => bytesOf(array).slice()),
      parameters,
      offsets,
    });
    this.noted(() => launcher.issue(launch));
  }

  private placeArrays(): void {
    const block = this.pool.take(this.arrayBytes, this.blocks);
    this.blocks.add(block);
    this.pool.release(block);
    this.arraysAddress = block.address;
    this.arrays = new Uint8Array(this.arrayBytes);
  }

  private buildGraph(): void {
    const { card, launcher } = this.cuda;
    const graph = (this.graph = new LaunchGraph(card, launcher));
    for (const [index, node] of this.nodes.entries()) {
      launcher.parameters.set(node.parameters);
      this.renew(node, node.arrays);
      graph.add(node);
      const arrays = node.arrays.map(({ byteLength }, i) =>
        this.arrays.subarray(node.offsets[i], node.offsets[i] + byteLength),
      );
      this.nodes[index] = { ...node, arrays };
    }
    graph.instantiate();
  }

  /** Gives a node these arrays and the launcher's parameters. True if its parameters have changed. */
  private renew({ parameters, offsets, pointers }: Node, arrays: readonly ArrayBufferView[]): boolean {
    const { launcher } = this.cuda;
    for (const [i, array] of arrays.entries()) {
      this.arrays.set(bytesOf(array), offsets[i]);
      launcher.point(pointers[i], this.arraysAddress + offsets[i]);
    }
    let hasChanged = false;
    for (let word = 0; word < parameters.length; word++) {
      hasChanged ||= parameters[word] !== launcher.parameters[word];
      parameters[word] = launcher.parameters[word];
    }
    return hasChanged;
  }

  private rerun(again: () => void, call: Call): void {
    const { cuda, addresses, nodes } = this;
    let [launched, allocated] = [0, 0];
    cuda.rerun = {
      addressOf: (dataId) => addresses.get(dataId) ?? refuse(),
      nextScratch: () => call.scratch.at(allocated++) ?? refuse(),
    };
    cuda.launcher.intercept = (launch) => {
      const index = call.nodes.at(launched++) ?? refuse();
      if (!isAlike(launch, nodes[index])) refuse();
      if (this.renew(nodes[index], launch.arrays)) this.graph?.update(index, launch);
    };
    try {
      again();
    } finally {
      cuda.rerun = cuda.launcher.intercept = undefined;
    }
    if (launched !== call.nodes.length) refuse();
  }
}

function refuse(): never {
  throw new Error("A kernel's work must follow from its shapes, and this is not the work that was recorded.");
}

const isAlike = (a: Launch, b: Launch): boolean =>
  a.kernel === b.kernel &&
  a.blocks === b.blocks &&
  a.sharedBytes === b.sharedBytes &&
  a.arrays.length === b.arrays.length &&
  a.arrays.every(({ byteLength }, i) => byteLength === b.arrays[i].byteLength);
