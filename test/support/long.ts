import { test } from 'vitest';

/** A whole default run, which takes up to a minute or two. It runs only with MILLRACE_LONG=1. */
export const longTest = test.runIf(process.env.MILLRACE_LONG === '1');
