// The commands in the manual that are not run, and why. Every other one is.
export const EXCLUSIONS = [
  [/\bnpm (ci|test|run|pack|install)\b/, 'These install the project or run its other suites.'],
  [/\btools\/(setup-|gpu-check)/, 'These scripts download tools or pack Node. Other suites use them.'],
  [/\bsetup tensorflow\b/, 'It downloads libtensorflow.'],
  [/(--device|setup) (cuda|tensorflow)\b/, 'It needs a GPU. test:gpu runs it on a stand-in.'],
  [/^(mpirun|srun) /, 'It needs several hosts or GPUs. test:mpi runs ranks on one host.'],
  [/^(scp|ssh) /, 'It needs another host.'],
  [/^llama-cli /, 'It needs llama.cpp. The long test:interop runs it.'],
];
