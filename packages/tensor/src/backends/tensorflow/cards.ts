// What the NVIDIA driver says, asked before libtensorflow loads: it must be told which card to take.
import { spawnSync } from 'node:child_process';

export interface Card {
  /** As CUDA_VISIBLE_DEVICES takes it. */
  readonly id: string;
  readonly name: string;
  /** Such as 8.6. NaN where the driver is too old to say. */
  readonly capability: number;
}

const PATIENCE_MS = 30_000;

function query(fields: string): string[][] | undefined {
  const { status, stdout } = spawnSync('nvidia-smi', [`--query-gpu=${fields}`, '--format=csv,noheader'], {
    encoding: 'utf8',
    timeout: PATIENCE_MS,
  });
  if (status !== 0) return undefined;
  return stdout
    .split('\n')
    .filter((line) => line.trim())
    .map((line) => line.trim().split(', '));
}

/** The cards in nvidia-smi's order, or those that CUDA_VISIBLE_DEVICES names, in its order. */
export function visibleCards(): Card[] {
  const rows = query('uuid,name,compute_cap') ?? query('uuid,name') ?? [];
  const cards = rows.map(([id, name, capability]) => ({ id, name, capability: Number(capability) }));
  const wanted = process.env.CUDA_VISIBLE_DEVICES;
  if (wanted === undefined) return cards;
  const visible: Card[] = [];
  for (const entry of wanted.split(',').map((text) => text.trim())) {
    const card = entry.startsWith('MIG-')
      ? {
          id: entry,
          name: `MIG instance of ${cards.at(0)?.name}`,
          capability: cards.at(0)?.capability ?? NaN,
        }
      : cards.find(
          ({ id }, index) => entry === String(index) || (/^GPU-./.test(entry) && id.startsWith(entry)),
        );
    // CUDA also stops at the first entry that names nothing, such as -1.
    if (!card) break;
    visible.push(card);
  }
  return visible;
}

/** What libtensorflow 2.9 opens before it takes a card. */
const CUDA_11_LIBRARIES = [
  'libcudart.so.11.0',
  'libcublas.so.11',
  'libcublasLt.so.11',
  'libcufft.so.10',
  'libcurand.so.10',
  'libcusolver.so.11',
  'libcusparse.so.11',
  'libcudnn.so.8',
];

export function missingCudaLibraries(): string[] {
  return CUDA_11_LIBRARIES.filter((name) => {
    try {
      process.dlopen({ exports: {} }, name);
    } catch (error) {
      // One that is found fails too, but as not being an addon.
      return String(error).includes('cannot open shared object file');
    }
    return false;
  });
}
