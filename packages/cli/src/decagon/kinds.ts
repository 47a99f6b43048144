import { UserError } from '@millrace/core';
import { convertGraph, type ConvertGraphOptions, type GraphConfig } from '@millrace/ingest';
import { sampleGraph } from '@millrace/ingest/internal';
import { defer, switchMap } from 'rxjs';
import type { KindEntry } from '../kind-entry.js';
import { readConfigFile } from '../settings/config-file.js';

type Request = ConvertGraphOptions & { readonly undirected?: boolean };

async function optionsOf({ undirected, ...request }: Request): Promise<ConvertGraphOptions> {
  if (undirected && request.directed) throw new UserError('Give --directed or --undirected, not both.');
  if (request.test && request.testShare !== undefined)
    throw new UserError('Give --test or --test-share, not both.');
  const path = request.inputs.find((input) => /\.(toml|ya?ml|json)$/i.test(input));
  if (path !== undefined && request.inputs.length > 1)
    throw new UserError(`${path} is a config, which names the graph's files itself. Give it alone.`);
  const config = path === undefined ? undefined : ((await readConfigFile(path)) as GraphConfig);
  return { ...request, config, directed: undirected ? false : request.directed };
}

export const graph: KindEntry = {
  name: 'graph',
  sampleCount: 8000,
  convert: (request) => defer(() => optionsOf(request)).pipe(switchMap(convertGraph)),
  sample: sampleGraph,
};
