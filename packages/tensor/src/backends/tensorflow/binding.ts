// Loads tfjs-node-gpu's binding, and turns the card's failures into errors that a user can act on.
import { createRequire } from 'node:module';
import { DeviceError } from '../gpu.js';
import { type Installation, runtimeToPreload } from './installation.js';

export interface Attribute {
  readonly name: string;
  readonly type: number;
  readonly value: unknown;
}

/** A tensor inside libtensorflow. */
export interface Handle {
  readonly id: number;
  readonly shape: number[];
  readonly dtype: number;
}

export interface Binding {
  readonly TF_Version: string;
  readonly TF_FLOAT: number;
  readonly TF_INT32: number;
  readonly TF_INT64: number;
  readonly TF_ATTR_TYPE: number;
  isUsingGpuDevice(): boolean;
  getNumOfTensors(): number;
  createTensor(shape: number[], dtype: number, values: ArrayBufferView): number;
  deleteTensor(id: number): void;
  tensorDataSync(id: number): ArrayBufferView;
  executeOp(name: string, attributes: Attribute[], inputs: number[], outputs: number): Handle[];
}

/** Status 8 is RESOURCE_EXHAUSTED. An upload that finds no room says only that its target is not initialised. */
const OUT_OF_MEMORY = /TF_Status: 8\b|Dst tensor is not initialized|OUT_OF_MEMORY|ALLOC_FAILED|out of memory/;
const CARD_FAILED =
  /CUDA_ERROR_|CUDNN_STATUS_|CUBLAS_STATUS_|launch fail|(GPU sync|Memcpy) failed|DNN library/i;

function explained(error: unknown): unknown {
  const message = error instanceof Error ? error.message : '';
  const cause = /Message: (.*)/.exec(message)?.[1] ?? message;
  if (OUT_OF_MEMORY.test(message)) {
    return new DeviceError(
      `The GPU ran out of memory (${cause}). Lower train.batch_size, stop other programs that use the card, ` +
        "or use --device cpu. A run's last checkpoint is intact.",
    );
  }
  if (!CARD_FAILED.test(message)) return error;
  return new DeviceError(
    `The GPU stopped working (${cause}). Check it with nvidia-smi and "millrace doctor", then run the same ` +
      "command again. A run's last checkpoint is intact.",
  );
}

function explaining<Args extends unknown[], Result>(call: (...args: Args) => Result): typeof call {
  return (...args) => {
    try {
      return call(...args);
    } catch (error) {
      throw explained(error);
    }
  };
}

function load(installation: Installation): Binding {
  try {
    return createRequire(import.meta.url)(installation.binding) as Binding;
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    const runtime = runtimeToPreload(installation, message);
    throw new DeviceError(
      runtime
        ? `This libtensorflow needs a newer C++ runtime than Node started with. Put LD_PRELOAD=${runtime} before the command.`
        : `libtensorflow did not load (${message}). If the card is full, free it; otherwise run "millrace setup tensorflow" again.`,
    );
  }
}

/** `card` is the only one that libtensorflow gets to see: the binding uploads to the last and computes on the first. */
export function loadBinding(installation: Installation, card: string | undefined): Binding {
  const { env } = process;
  env.TF_CPP_MIN_LOG_LEVEL ??= '3';
  // oneDNN announces itself at any log level, and does nothing for a GPU.
  env.TF_ENABLE_ONEDNN_OPTS ??= '0';
  // Otherwise the first process takes all of the card's memory.
  env.TF_FORCE_GPU_ALLOW_GROWTH ??= 'true';
  // TensorFloat-32 keeps 10 bits of each factor, too few to give the CPU's losses.
  env.NVIDIA_TF32_OVERRIDE ??= '0';
  const visible = env.CUDA_VISIBLE_DEVICES;
  if (card !== undefined) env.CUDA_VISIBLE_DEVICES = card;
  try {
    const binding = load(installation);
    // The binding's own members are read-only.
    return Object.create(binding, {
      createTensor: { value: explaining(binding.createTensor.bind(binding)) },
      tensorDataSync: { value: explaining(binding.tensorDataSync.bind(binding)) },
      executeOp: { value: explaining(binding.executeOp.bind(binding)) },
    }) as Binding;
  } finally {
    if (visible === undefined) delete env.CUDA_VISIBLE_DEVICES;
    else env.CUDA_VISIBLE_DEVICES = visible;
  }
}
