import { lockFolder } from '@millrace/core/internal';
import { tensorflowHome, setUpTensorflow } from '@millrace/tensor/internal';
import { interruptible } from '../interrupt.js';
import { Progress } from '../progress.js';
import { count, printResult, say } from '../terminal.js';

export async function run(device: string, flags: { from?: string; json?: boolean }): Promise<void> {
  const lock = await lockFolder(tensorflowHome());
  const progress = new Progress('Downloading');
  try {
    const setup = await interruptible((signal) =>
      setUpTensorflow({
        from: flags.from,
        signal,
        onBytes: (done, total) => progress.update(done, total, () => `${count(done / 1e6)} MB`),
        onStage(stage) {
          progress.clear();
          say(`${stage} ...`);
        },
      }),
    );
    const lines = [`${device} is set up in ${setup.folder}, on libtensorflow ${setup.version}.`];
    if (setup.preload)
      lines.push(`It needs its own C++ runtime: put LD_PRELOAD=${setup.preload} before each command.`);
    lines.push('"millrace doctor" says whether it finds a card.');
    printResult(flags, { device, ...setup }, lines);
  } finally {
    progress.clear();
    lock.release();
  }
}
