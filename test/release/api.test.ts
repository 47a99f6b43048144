import { test } from 'vitest';
import { declarationsOf, PACKAGES } from './declarations.js';
import { expectPromisesKept } from './promises.js';

test.each(PACKAGES)('@millrace/%s keeps what the manual shows of it', (name) => {
  expectPromisesKept(`api-${name}`, declarationsOf(name));
});
