// Where Millrace's own packages are: a checkout has them as workspaces, and an installed copy in bundle/.
import { existsSync } from 'node:fs';

export const isCheckout = existsSync(new URL('../packages', import.meta.url));

export const compiled = (name, file) =>
  new URL(
    `../${isCheckout ? 'packages' : 'bundle/node_modules/@millrace'}/${name}/dist/${file}`,
    import.meta.url,
  );
