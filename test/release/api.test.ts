import { test } from 'vitest';
import { declarationsOf, PACKAGES } from './declarations.js';
import { expectPromisesKept } from './promises.js';

test.each(PACKAGES)('@millrace/%s exports what was promised', (name) => {
  expectPromisesKept(`api-${name}`, declarationsOf(name));
});
