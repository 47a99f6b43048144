if (!process.env.MILLRACE_CUDA_DRIVER)
  throw new Error('Run: export MILLRACE_CUDA_DRIVER=$(tools/setup-cuda-stand-in.sh)');

/** Options for the helpers in command.ts, with the stand-in in a pose, such as `{ CARDS: 2 }`. */
export function posing(pose = {}, env = {}) {
  const variables = Object.entries(pose).map(([name, value]) => [`MILLRACE_STAND_IN_${name}`, String(value)]);
  return { env: { MILLRACE_STAND_IN: '1', ...Object.fromEntries(variables), ...env } };
}
