// Launches a kernel by name. Arguments are checked against what its PTX declares.
import type * as tf from '@tensorflow/tfjs';
import type { Card, Pinned } from './card.js';
import { CU } from './driver.js';
import type { Block, MemoryPool } from './memory-pool.js';
import { type LoadedKernel, Modules } from './modules.js';
import { type Field, Packer, type Struct } from './parameters.js';
import { CHUNK_BYTES, stagedBytes, type Transfers } from './transfers.js';

/** An array of the host is uploaded for this launch alone. */
export type Argument = Field | Float32Array | Int32Array | Uint8Array;

/** A launch whose arguments are in the launcher's `parameters`, but for the addresses of its arrays. */
export interface Launch {
  readonly kernel: LoadedKernel;
  readonly blocks: number;
  readonly sharedBytes: number;
  readonly arrays: readonly ArrayBufferView[];
  /** The word of the parameters at which each array's address goes. */
  readonly pointers: readonly number[];
}

const MOST_PARAMETER_BYTES = 4096;
/** The words of cuLaunchKernel's `extra`, and after them the size that it points to. */
const [EXTRA_WORDS, SIZE_WORD] = [6, 5];

export class Launcher {
  readonly modules: Modules;
  readonly parameters: Int32Array;
  /** While it is set, it gets each launch in place of `issue`. */
  intercept: ((launch: Launch) => void) | undefined;
  private readonly memory: Pinned;
  private readonly packer: Packer;
  private readonly size: Uint32Array;

  constructor(
    private readonly card: Card,
    private readonly pool: MemoryPool,
    private readonly transfers: Transfers,
    private readonly addressOf: (tensor: tf.TensorInfo) => number,
  ) {
    this.modules = new Modules(card);
    // The driver copies the parameters during the call, so one buffer serves all launches.
    const { address, bytes } = (this.memory = card.pin(MOST_PARAMETER_BYTES + 8 * EXTRA_WORDS));
    this.packer = new Packer(bytes.subarray(0, MOST_PARAMETER_BYTES), addressOf);
    this.parameters = new Int32Array(bytes.buffer, 0, MOST_PARAMETER_BYTES / 4);
    const sizeOffset = MOST_PARAMETER_BYTES + 8 * SIZE_WORD;
    const extra = [
      ...[
        CU.LAUNCH_PARAM_BUFFER_POINTER_AS_INT,
        address,
        CU.LAUNCH_PARAM_BUFFER_SIZE_AS_INT,
        address + sizeOffset,
      ],
      ...[CU.LAUNCH_PARAM_END_AS_INT, 0],
    ];
    new BigUint64Array(bytes.buffer, MOST_PARAMETER_BYTES).set(extra.map(BigInt));
    this.size = new Uint32Array(bytes.buffer, sizeOffset, 1);
  }

  launch(name: string, blocks: number, args: readonly Argument[], sharedBytes = 0): void {
    if (blocks === 0) return;
    const kernel = this.modules.kernel(name, sharedBytes);
    const { slots, parameterBytes } = kernel;
    if (args.length !== slots.length)
      throw new TypeError(`${name} takes ${slots.length} arguments, not ${args.length}.`);
    // Padding is then the same each time, so that parameters can be compared.
    if (this.intercept) this.parameters.fill(0, 0, parameterBytes / 4);
    const [arrays, pointers]: [ArrayBufferView[], number[]] = [[], []];
    for (let i = 0; i < slots.length; i++) {
      const [{ letter, offset, bytes }, arg] = [slots[i], args[i]];
      if (ArrayBuffer.isView(arg)) {
        arrays.push(arg);
        pointers.push(offset / 4);
      } else if (4 * this.packer.write(offset / 4, letter, arg) !== offset + bytes) {
        throw new TypeError(`Argument ${i + 1} of ${name} must have ${bytes} bytes.`);
      }
    }
    const launch = { kernel, blocks, sharedBytes, arrays, pointers };
    if (this.intercept) this.intercept(launch);
    else this.issue(launch);
  }

  issue({ kernel, blocks, sharedBytes, arrays, pointers }: Launch): void {
    const borrowed: Block[] = [];
    try {
      // Last, since a tensor's upload may turn the ring.
      if (arrays.length > 0)
        this.place(arrays, borrowed).forEach((address, i) => this.point(pointers[i], address));
      const [{ cu, stream }, extra] = [this.card, this.extraFor(kernel)];
      cu.cuLaunchKernel(kernel.handle, blocks, 1, 1, kernel.threads, 1, 1, sharedBytes, stream, 0, extra);
    } finally {
      for (const block of borrowed) this.pool.release(block);
    }
  }

  point(word: number, address: number): void {
    this.packer.write(word, 'p', address);
  }

  /** The driver's `extra` argument, which gives it the `parameters`. */
  extraFor({ parameterBytes }: LoadedKernel): number {
    this.size[0] = parameterBytes;
    return this.memory.address + MOST_PARAMETER_BYTES;
  }

  /** An array of structs, to be given to `launch`. */
  table(rows: readonly Struct[], rowBytes: number): Uint8Array {
    const bytes = new Uint8Array(rows.length * rowBytes);
    const packer = new Packer(bytes, this.addressOf);
    const words = rows.reduce((at, row) => packer.write(at, 's', row), 0);
    if (4 * words !== bytes.length)
      throw new TypeError(`A row of this table does not have ${rowBytes} bytes.`);
    return bytes;
  }

  private place(arrays: readonly ArrayBufferView[], borrowed: Block[]): number[] {
    if (!this.pool.isExact && stagedBytes(arrays) <= CHUNK_BYTES) return this.transfers.stage(arrays);
    return arrays.map((array) => {
      const block = this.pool.take(array.byteLength);
      borrowed.push(block);
      this.transfers.upload(block.address, array);
      return block.address;
    });
  }
}
