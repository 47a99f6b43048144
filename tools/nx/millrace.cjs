// The executor behind every Nx target. Nx's own pass arguments through a shell, which splits paths at spaces
// and expands patterns, and they run in the package's folder. This one runs the command in the task's process,
// in the folder where it was typed, with its arguments as they were given.
module.exports = async ({ words, __unparsed__: given }) => {
  const { main } = await import('@millrace/cli');
  // If Nx is killed, save and stop rather than hold the run as an orphan.
  process.on('disconnect', () => process.kill(process.pid, 'SIGTERM'));
  return { success: (await main([...words, ...given])) === 0 };
};
