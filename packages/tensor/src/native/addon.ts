// Loads the C++ kernels. They are built twice, so that no AVX2 instruction can reach a processor without it.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

type F32 = Float32Array;
export type GruArguments = [
  rows: number,
  sequences: number,
  inputWidth: number,
  hidden: number,
  layers: number,
  offsets: Int32Array,
  input: F32,
  states: F32,
  gates: F32,
];
export type ClassifiedArguments = [rows: number, classes: number, logits: F32, labels: Int32Array];
export type UpdateArguments = [
  count: number,
  weights: F32,
  gradient: F32,
  gradientScale: number,
  gradientLimit: number,
  coupledDecay: number,
  rate: number,
];

export interface Addon {
  hasAvx2(): number;
  setThreads(count: number): void;
  matMul(
    m: number,
    n: number,
    k: number,
    a: F32,
    transposeA: boolean,
    b: F32,
    transposeB: boolean,
    c: F32,
    bias: F32 | null,
    relu: boolean,
    aRowSums: F32 | null,
  ): void;
  add(count: number, a: F32, b: F32, sum: F32): void;
  reluBackward(count: number, outputGradient: F32, output: F32, inputGradient: F32): void;
  sumOfSquares(count: number, values: F32): number;
  /** Followed by each layer's four weights. */
  gruForward(...args: [...GruArguments, ...F32[]]): void;
  /** Followed by the weights, the states' gradient, and room for the input's and the weights' gradients. */
  gruBackward(...args: [...GruArguments, ...F32[]]): void;
  crossEntropy(...args: [...ClassifiedArguments, logSums: F32]): number;
  crossEntropyBackward(...args: [...ClassifiedArguments, logSums: F32, scale: number, gradient: F32]): void;
  countCorrect(...args: ClassifiedArguments): number;
  adamUpdate(
    ...args: [
      ...UpdateArguments,
      mean: F32,
      square: F32,
      largestSquare: F32 | null,
      shrink: number,
      meanGain: number,
      squareGain: number,
      rootCorrection: number,
      epsilon: number,
    ]
  ): void;
  sgdUpdate(
    ...args: [...UpdateArguments, velocity: F32 | null, momentum: number, gain: number, nesterov: boolean]
  ): void;
}

export type Variant = 'baseline' | 'avx2';

export function addonPath(variant: Variant): string {
  return fileURLToPath(
    new URL(`../../build/${variant}-${process.platform}-${process.arch}.node`, import.meta.url),
  );
}

export function loadVariant(variant: Variant): Addon {
  return createRequire(import.meta.url)(addonPath(variant)) as Addon;
}

/** The variants that are built and that this processor runs, fastest first. */
export function usableVariants(): Variant[] {
  if (!existsSync(addonPath('baseline'))) return [];
  const avx2 = existsSync(addonPath('avx2')) && loadVariant('baseline').hasAvx2();
  return avx2 ? ['avx2', 'baseline'] : ['baseline'];
}
