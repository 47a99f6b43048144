// `--device tensorflow`: the portable forms on libtensorflow. A libtensorflow that finds no card computes on the CPU
// without a word, so here it is reported as a stand-in, with the reason.
import * as tf from '@tensorflow/tfjs';
import { DeviceError, type Gpu } from '../gpu.js';
import { registerTensorflowBackend } from './backend.js';
import { type Binding, loadBinding } from './binding.js';
import { type Card, missingCudaLibraries, visibleCards } from './cards.js';
import { findInstallation, type Installation, isReleasedLibrary, packageFolder } from './installation.js';
import { BACKEND } from './kernels.js';

/** Hopper. CUDA 11.2 has no code for it or for later cards, and cuDNN 8.1 does not run on them. */
const FIRST_UNSERVED_CAPABILITY = 9;

interface Loaded extends Pick<Gpu, 'description' | 'standIn'> {
  readonly index: number;
  readonly binding: Binding;
}

let loaded: Loaded | undefined;

const noCard = (): string =>
  process.env.CUDA_VISIBLE_DEVICES === undefined
    ? "nvidia-smi finds no NVIDIA card; if there is one, install NVIDIA's driver"
    : `nvidia-smi finds no NVIDIA card that CUDA_VISIBLE_DEVICES="${process.env.CUDA_VISIBLE_DEVICES}" names`;

function whyUnused(installation: Installation, card: Card | undefined): string {
  if (!card) return noCard();
  const missing = isReleasedLibrary(installation) ? missingCudaLibraries() : [];
  return missing.length > 0
    ? `it cannot use the ${card.name} without ${missing.join(', ')}; install CUDA 11.2 and cuDNN 8.1 and put their lib folders in LD_LIBRARY_PATH`
    : `it does not take the ${card.name}; it may be a CPU build, and TF_CPP_MIN_LOG_LEVEL=0 shows its reasons`;
}

function refuseIfTooNew(card: Card | undefined): void {
  if (!card || !(card.capability >= FIRST_UNSERVED_CAPABILITY)) return;
  throw new DeviceError(
    `The ${card.name} is too new for tfjs-node-gpu's CUDA 11.2. Use --device cuda, or give ` +
      '"millrace setup tensorflow --from" a libtensorflow that is built for it.',
  );
}

function load(index: number, installation: Installation, card: Card | undefined): Loaded {
  if (isReleasedLibrary(installation)) refuseIfTooNew(card);
  const binding = loadBinding(installation, card?.id);
  const standIn = !binding.isUsingGpuDevice();
  const library = `libtensorflow ${binding.TF_Version}`;
  const description = standIn
    ? `${library} on the CPU: ${whyUnused(installation, card)}`
    : `${card?.name ?? 'An NVIDIA card'}, ${library}`;
  return { index, binding, standIn, description };
}

/** A stand-in counts as one. */
export const countTensorflow = (): Promise<number> => Promise.resolve(Math.max(1, visibleCards().length));

/** Ties the process to the card. */
export async function openTensorflow(index: number): Promise<Gpu> {
  packageFolder();
  const [installation, cards] = [findInstallation(), visibleCards()];
  const card = cards.at(index);
  const count = await countTensorflow();
  if (index >= count) {
    const reason = cards.length > 0 ? `the last is tensorflow:${count - 1}` : noCard();
    throw new DeviceError(`There is no tensorflow:${index}: ${reason}.`);
  }
  if (!installation) {
    refuseIfTooNew(card);
    throw new DeviceError(
      card
        ? `tensorflow is not set up for the ${card.name}. Run "millrace setup tensorflow".`
        : `tensorflow is not set up, and ${noCard()}. Then run "millrace setup tensorflow".`,
    );
  }
  loaded ??= load(index, installation, card);
  if (loaded.index !== index)
    throw new DeviceError(
      `This process has tensorflow:${loaded.index} open, so tensorflow:${index} needs one of its own.`,
    );
  const { binding, description, standIn } = loaded;
  return {
    description,
    standIn,
    kernels: 'portable',
    async use() {
      if (!tf.findBackendFactory(BACKEND)) registerTensorflowBackend(binding);
      await tf.setBackend(BACKEND);
    },
  };
}
