// Reads weights in any format that we know, which it tells by their content.
import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { UserError } from '@millrace/core';
import { isTree, messageOf, readJson, unlessMissing } from '@millrace/core/internal';
import { fromLightningCheckpoint } from './formats/lightning-checkpoint.js';
import { isSafetensors, openSafetensors } from './formats/safetensors.js';
import { StoredFile } from './formats/stored-file.js';
import { isZip, readTorchFile } from './formats/torch-reader.js';
import { fromMortalCheckpoint } from './grp/mortal-checkpoint.js';
import { trainedWeights } from './llama/candle.js';
import { EMBEDDING, storedConfig } from './llama/config.js';
import { CONFIG_FILE, readHuggingFace } from './llama/hugging-face.js';
import { fromLlama2c } from './llama/llama2c.js';
import { findNonFinite, heldIfSmall, type TrainingState, untrained, type Weights } from './weights.js';

/** The most that Node reads at once. */
const MAX_TORCH_BYTES = 2 ** 31 - 1;
const PICKLE_START = 0x80;

async function decode(file: StoredFile): Promise<TrainingState> {
  const bytes = file.bytes(0, 16);
  if (isZip(bytes)) {
    if (file.size > MAX_TORCH_BYTES)
      throw new Error('it is larger than the limit of 2 GB for a PyTorch checkpoint; save it as safetensors');
    const root = await readTorchFile(await readFile(file.path));
    const state = fromLightningCheckpoint(root) ?? fromMortalCheckpoint(root);
    const broken = findNonFinite(state.weights) ?? findNonFinite(state.optimizer.tensors);
    if (broken) throw new Error(`its ${broken} holds a NaN or an infinity`);
    return state;
  }
  const llama = fromLlama2c(file);
  if (llama) return llama;
  if (isSafetensors(bytes)) {
    const { weights, metadata } = openSafetensors(file);
    return untrained(weights, metadata);
  }
  if (bytes[0] === PICKLE_START)
    throw new Error('it has the format of PyTorch before 1.6; save it again with a later one');
  throw new Error(
    bytes.length === 0
      ? 'it is empty'
      : "it is neither a safetensors file nor a PyTorch checkpoint, nor llama2.c's model.bin",
  );
}

async function readAsStored(path: string): Promise<TrainingState> {
  const stats = await unlessMissing(stat(path));
  if (!stats?.isFile()) throw new UserError(`${path}: there is no such file.`);
  try {
    return await decode(new StoredFile(path));
  } catch (error) {
    if (error instanceof UserError) throw new UserError(`${path} cannot be used. ${error.message}`);
    // The parsers fail in their own words on a damaged file.
    const isOurs = error instanceof Error && error.constructor === Error && !('code' in error);
    throw new UserError(
      `${path} cannot be read: ${isOurs ? error.message : `it is damaged or cut short (${messageOf(error)})`}.`,
    );
  }
}

const tensorsOf = async (path: string): Promise<Weights> => (await readAsStored(path)).weights;

async function openWeightsFile(path: string): Promise<TrainingState> {
  if (existsSync(join(path, CONFIG_FILE))) return readHuggingFace(path, tensorsOf);
  const state = await readAsStored(path);
  const { weights, metadata } = state;
  if (!weights.has(EMBEDDING)) return state;
  // Hugging Face and candle pair other rows under the same names. Only the first has a config, or states this format.
  const beside = storedConfig(metadata) ? undefined : await readJson(join(dirname(path), CONFIG_FILE));
  if (isTree(beside) && 'hidden_size' in beside)
    return readHuggingFace(dirname(path), tensorsOf, basename(path));
  if (storedConfig(metadata) || metadata?.format !== 'pt')
    return untrained(trainedWeights(weights, metadata), metadata);
  throw new UserError(`${path} is a Hugging Face Llama, and needs its ${CONFIG_FILE} beside it.`);
}

/**
 * Reads safetensors, Mortal's .pth with its optimiser state and step count, a Lightning .ckpt, llama2.c's model.bin,
 * or the folder of a Hugging Face model. Weights of over 256 MB are read as they are used, so their files must stay.
 */
export async function readWeightsFile(path: string): Promise<TrainingState> {
  const state = await openWeightsFile(path);
  return { ...state, weights: heldIfSmall(state.weights) };
}
