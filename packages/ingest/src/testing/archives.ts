import { buffer } from 'node:stream/consumers';
import tar from 'tar-stream';

/** A file is its content, or a link's header. */
export function tarOf(files) {
  const pack = tar.pack();
  for (const [name, content] of Object.entries(files))
    if (content.linkname) pack.entry({ name, ...content });
    else pack.entry({ name }, content);
  pack.finalize();
  return buffer(pack);
}
