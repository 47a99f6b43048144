// Loaded with --import. Kills the process with SIGKILL at one exact moment, which KILL_AT names:
//   line:N   in the middle of writing the Nth line of metrics.jsonl
//   save:N   at the Nth file operation on a checkpoint or shard; a write is left half done
import { Buffer } from 'node:buffer';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const [kind, count] = process.env.KILL_AT.split(':');
let left = Number(count);
const { writeFileSync } = fs;

function moment(target, content) {
  if (--left > 0) return;
  if (Array.isArray(content)) content = Buffer.concat(content);
  if (content?.length) writeFileSync(target, content.slice(0, content.length >> 1));
  process.kill(process.pid, 'SIGKILL');
}

if (kind === 'line') {
  fs.writeFileSync = (file, content, ...rest) => {
    if (!String(content).startsWith('{"step"')) return writeFileSync(file, content, ...rest);
    // Several lines may come in one write.
    for (const line of String(content).split(/(?<=\n)/)) {
      moment(file, line);
      writeFileSync(file, line);
    }
  };
} else {
  for (const name of ['writeFile', 'rename', 'rm']) {
    const original = fs.promises[name];
    fs.promises[name] = (path, ...rest) => {
      if (/checkpoints|\.pth|state-file|\.parquet/.test(path))
        moment(path, name === 'writeFile' ? rest[0] : undefined);
      return original(path, ...rest);
    };
  }
}
syncBuiltinESMExports();
