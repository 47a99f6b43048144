// The driver's errors, each as its cause and the way out.
const INTACT = 'Any checkpoint that was saved is intact.';
const UPDATE = "Update NVIDIA's driver.";

const CAUSES: Readonly<Partial<Record<string, string>>> = {
  CUDA_ERROR_OUT_OF_MEMORY: `The GPU has run out of memory. Raise train.pieces or lower train.batch_size, stop other programs that use the card (nvidia-smi lists them), or use --device cpu. ${INTACT}`,
  CUDA_ERROR_STUB_LIBRARY:
    "The libcuda that was found is the CUDA toolkit's stub. Take its stubs folder out of LD_LIBRARY_PATH.",
  CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER: `NVIDIA's driver is too old. ${UPDATE}`,
  CUDA_ERROR_UNSUPPORTED_PTX_VERSION: `NVIDIA's driver is too old to compile the kernels. ${UPDATE}`,
  CUDA_ERROR_INVALID_PTX: `NVIDIA's driver could not compile the kernels. ${UPDATE}`,
  CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    "NVIDIA's library and its kernel module are of different versions, as after an update. Restart the machine.",
  CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
    "The libcuda that was found is a cuda-compat package's, which this card cannot use. Remove that package, or take its folder out of LD_LIBRARY_PATH.",
  CUDA_ERROR_SYSTEM_NOT_READY:
    'The cards of this host wait for their fabric manager. Run "systemctl start nvidia-fabricmanager".',
  CUDA_ERROR_DEVICE_UNAVAILABLE:
    'Another program has the card to itself. Stop it, or choose another card with --device cuda:N.',
  CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    "The driver's compiler, libnvidia-ptxjitcompiler, is missing. Install all of NVIDIA's driver; for a container, set NVIDIA_DRIVER_CAPABILITIES=compute,utility.",
  CUDA_ERROR_JIT_COMPILATION_DISABLED: 'The driver may not compile the kernels. Unset CUDA_DISABLE_PTX_JIT.',
};

export const EXPLAINED_ERRORS = [...Object.keys(CAUSES), 'CUDA_ERROR_NO_DEVICE'];

function noCard(): string {
  const named = process.env.CUDA_VISIBLE_DEVICES;
  return named === undefined
    ? 'NVIDIA\'s driver finds no card. Check that nvidia-smi lists one; start a container with "--gpus all".'
    : `NVIDIA's driver finds no card that CUDA_VISIBLE_DEVICES="${named}" names. Unset it, or give it a number that nvidia-smi lists.`;
}

export function explain(code: string, call: string): string {
  if (code === 'CUDA_ERROR_NO_DEVICE') return noCard();
  if (code === 'CUDA_ERROR_OUT_OF_MEMORY' && call === 'cuMemHostAlloc')
    return 'The host has no memory left to pin for the GPU. Stop other programs, or use --device cpu.';
  return (
    CAUSES[code] ??
    (call === 'cuInit'
      ? `NVIDIA's driver did not start (${code}). Check it with nvidia-smi. After a suspend, run "modprobe -r nvidia_uvm && modprobe nvidia_uvm", or restart the machine.`
      : `The GPU was lost (${code} in ${call}). Check it with nvidia-smi and "millrace setup cuda", then run the same command again. ${INTACT}`)
  );
}
