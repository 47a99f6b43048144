// Reads the counters of the stand-in driver that MILLRACE_CUDA_DRIVER names. tools/cuda-stand-in describes them.
import * as tf from '@tensorflow/tfjs';
import koffi from 'koffi';

export interface KernelCounters {
  readonly launches: number;
  readonly blocks: number;
  readonly warpInstructions: number;
  readonly sharedWavefronts: number;
  readonly sharedIdealWavefronts: number;
  readonly globalBytesUsed: number;
  readonly globalSectors: number;
  readonly distinctBytes: number;
}

export interface Counters {
  readonly launches: number;
  readonly graphLaunches: number;
  readonly graphUpdates: number;
  readonly uploads: number;
  readonly readBacks: number;
  readonly synchronisations: number;
  readonly allocations: number;
  readonly kernels: Record<string, KernelCounters>;
}

let report: ((reset: number) => string) | undefined;

/** What has been counted since the last call. The current device must be the stand-in. */
export function takeCounters(): Counters {
  report ??= koffi
    .load(process.env.MILLRACE_CUDA_DRIVER ?? '')
    .func('const char *millraceStandInReport(int)');
  // Timing waits for the queued work, which the stand-in only then runs and counts.
  void tf.backend().time(() => {});
  return JSON.parse(report(1)) as Counters;
}
