// Mortal's grp.pth: { model: state_dict, optimizer: AdamW's state_dict, steps, timestamp }, in float64.
import { ORDERS_OF, type Players } from '@millrace/core';
import { TorchTensor } from '../formats/torch-reader.js';
import { type Pickled, StoredTensor, Tuple, writeTorchFile } from '../formats/torch-writer.js';
import type { NamedArray, TrainingState, Weights } from '../weights.js';
import { grpConfigOf, grpLayout } from './grp.js';

const MOMENTS = ['exp_avg', 'exp_avg_sq'];
/** Constant tables in the state_dict, which are not parameters. */
const BUFFERS = ['perms', 'perms_t'];

export interface AdamWOptions {
  readonly lr: number;
  readonly betas: readonly [number, number];
  readonly eps: number;
  readonly weight_decay: number;
}

const MORTAL_ADAMW: AdamWOptions = { lr: 1e-5, betas: [0.9, 0.999], eps: 1e-8, weight_decay: 0.01 };

const entry = (dictionary: unknown, key: unknown): unknown =>
  dictionary instanceof Map ? dictionary.get(key) : undefined;

/** The optimiser numbers the parameters in the order of `names`, whatever order a file lists them in. */
function networkIn(weights: Weights): { names: string[]; players: Players } {
  const config = grpConfigOf(weights);
  const names = config ? [...grpLayout(config).keys()] : [];
  if (!config || !names.every((name) => weights.has(name))) throw new Error('it does not hold a GRP network');
  return { names, players: config.players };
}

/** Takes a whole checkpoint or a bare state_dict, as `readTorchFile` gives them. */
export function fromMortalCheckpoint(root: unknown): TrainingState {
  const stateDict = entry(root, 'model') ?? root;
  const weights = new Map<string, NamedArray>();
  for (const [name, value] of stateDict instanceof Map ? (stateDict as Map<unknown, unknown>) : []) {
    if (typeof name === 'string' && value instanceof TorchTensor && !BUFFERS.includes(name))
      weights.set(name, value);
  }
  const updates: Record<string, number> = {};
  const tensors = new Map<string, NamedArray>();
  for (const [index, name] of networkIn(weights).names.entries()) {
    const saved = entry(entry(entry(root, 'optimizer'), 'state'), index);
    if (saved === undefined) continue;
    // PyTorch before 1.12 stored the count as a plain number.
    const step = entry(saved, 'step');
    updates[name] = Number(step instanceof TorchTensor ? step.values[0] : step);
    for (const moment of MOMENTS) {
      const tensor = entry(saved, moment);
      const fits = tensor instanceof TorchTensor && tensor.shape.join() === weights.get(name)?.shape.join();
      if (!fits || !Number.isSafeInteger(updates[name]))
        throw new Error(`its optimiser state for ${name} is not AdamW's`);
      tensors.set(`${name}.${moment}`, tensor);
    }
  }
  const step = Number(entry(root, 'steps') ?? 0);
  if (!Number.isSafeInteger(step) || step < 0) throw new Error('its step count is not a whole number');
  return { step, weights, optimizer: { updates, tensors } };
}

const dictionary = (fields: Record<string, Pickled>): Pickled => new Map(Object.entries(fields));
const widened = ({ shape, values }: NamedArray): StoredTensor =>
  new StoredTensor(shape, Float64Array.from(values));

/** A state without Adam's moments gives Mortal a fresh optimiser. */
export function toMortalCheckpoint(state: TrainingState, options: Partial<AdamWOptions> = {}): Uint8Array {
  const { lr, betas, eps, weight_decay } = { ...MORTAL_ADAMW, ...options };
  const { names, players } = networkIn(state.weights);
  const orders = ORDERS_OF[players];
  const bySeat = Array.from({ length: players }, (_, seat) => orders.map((order) => order[seat]));
  const table = (rows: readonly (readonly number[])[]): StoredTensor =>
    new StoredTensor([rows.length, rows[0].length], BigInt64Array.from(rows.flat(), BigInt));
  const model: Record<string, Pickled> = { perms: table(orders), perms_t: table(bySeat) };
  const moments = new Map<bigint, Pickled>();
  for (const [index, name] of names.entries()) {
    model[name] = widened(state.weights.get(name) as NamedArray);
    const [mean, square] = MOMENTS.map((moment) => state.optimizer.tensors.get(`${name}.${moment}`));
    if (!mean || !square) continue;
    const step = new StoredTensor([], Float32Array.of(state.optimizer.updates[name]));
    moments.set(BigInt(index), dictionary({ step, exp_avg: widened(mean), exp_avg_sq: widened(square) }));
  }
  const group = dictionary({
    lr,
    betas: new Tuple(betas),
    eps,
    weight_decay,
    amsgrad: false,
    maximize: false,
    foreach: null,
    capturable: false,
    differentiable: false,
    fused: null,
    decoupled_weight_decay: true,
    params: names.map((_, index) => BigInt(index)),
  });
  const optimizer = dictionary({ state: moments, param_groups: [group] });
  return writeTorchFile(
    dictionary({
      model: dictionary(model),
      optimizer,
      steps: BigInt(state.step),
      timestamp: Date.now() / 1000,
    }),
  );
}
