// A CUDA graph of launches that run one after another.
import type { Card } from './card.js';
import { DriverError, handleFrom } from './driver.js';
import type { Launch, Launcher } from './launcher.js';
import { Packer, struct } from './parameters.js';

/** CUDA_KERNEL_NODE_PARAMS_v1: the kernel, the grid, the block, shared bytes, and two ways to give the arguments. */
const [NodeParameters, NODE_BYTES] = [struct('p iii iii i pp'), 56];

export class LaunchGraph {
  private readonly graph: number;
  private executable = 0;
  private readonly nodes: number[] = [];
  private readonly description = new Uint8Array(new ArrayBuffer(NODE_BYTES));
  private readonly packer = new Packer(this.description, () => 0);

  constructor(
    private readonly card: Card,
    private readonly launcher: Launcher,
  ) {
    this.graph = handleFrom(card.cu.cuGraphCreate, 0);
  }

  /** This and `update` take the arguments that are in the launcher's `parameters`. */
  add(launch: Launch): void {
    const previous = BigUint64Array.from(this.nodes.slice(-1), BigInt);
    const given = [this.graph, previous.length > 0 ? previous : null, previous.length, this.describe(launch)];
    this.nodes.push(handleFrom(this.card.cu.cuGraphAddKernelNode, ...given));
  }

  instantiate(): void {
    this.executable = handleFrom(this.card.cu.cuGraphInstantiate_v2, this.graph, null, null, 0);
  }

  /** Launches of the graph that are queued already keep the arguments that they had. */
  update(index: number, launch: Launch): void {
    this.card.cu.cuGraphExecKernelNodeSetParams(this.executable, this.nodes[index], this.describe(launch));
  }

  launch(): void {
    this.card.cu.cuGraphLaunch(this.executable, this.card.stream);
  }

  /** Queued launches still run. */
  dispose(): void {
    try {
      if (this.executable) this.card.cu.cuGraphExecDestroy(this.executable);
      this.card.cu.cuGraphDestroy(this.graph);
    } catch (error) {
      // A lost card refuses every call, and the one that found it lost has said so.
      if (!(error instanceof DriverError)) throw error;
    }
  }

  private describe({ kernel, blocks, sharedBytes }: Launch): Uint8Array {
    const extra = this.launcher.extraFor(kernel);
    const node = NodeParameters(kernel.handle, blocks, 1, 1, kernel.threads, 1, 1, sharedBytes, 0, extra);
    this.packer.write(0, 's', node);
    return this.description;
  }
}
