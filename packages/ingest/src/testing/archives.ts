import { buffer } from 'node:stream/consumers';
import tar from 'tar-stream';

export function tarOf(files) {
  const pack = tar.pack();
  for (const [name, content] of Object.entries(files)) pack.entry({ name }, content);
  pack.finalize();
  return buffer(pack);
}
