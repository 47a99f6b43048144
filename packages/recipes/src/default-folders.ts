// Where shards and runs go when no --out is given. What comes from a built-in sample says so in its name.
import { join } from 'node:path';

const named = (name: string, onSample: boolean): string => (onSample ? `simulated-${name}` : name);

export const defaultShards = (kind: string, onSample: boolean): string => join('data', named(kind, onSample));

export const defaultRun = (model: string, onSample: boolean): string => join('runs', named(model, onSample));

export const defaultSweep = (model: string, onSample: boolean): string =>
  join('sweeps', named(model, onSample));
