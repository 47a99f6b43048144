import { UserError } from '@millrace/core';
import { listFiles, type ReadOptions } from '../inputs/list-files.js';
import { streamsOf } from '../inputs/streams.js';
import { edgeRows } from './edge-rows.js';
import { checkChoices, type LayoutChoices, layoutOfPairs } from './layouts.js';

/** Two nodes by their own ids, and a relation if the file has a column for it. */
export interface NamedPair {
  readonly source: string;
  readonly target: string;
  readonly relation?: string;
  /** The file and line, for messages. */
  readonly origin: string;
}

/** The pairs in files of any layout that a conversion recognises. A row that does not fit is an error. */
export async function* readNamedPairs(
  inputs: readonly string[],
  options: LayoutChoices & ReadOptions = {},
): AsyncGenerator<NamedPair> {
  checkChoices(options);
  for await (const stream of streamsOf(await listFiles(inputs, options))) {
    const refuse = (line: number, problem: string): never => {
      throw new UserError(`${stream.source}, line ${line}: ${problem}. Correct the row or remove it.`);
    };
    for await (const { layout, rows, lines } of edgeRows(
      stream,
      (head) => layoutOfPairs(head, options),
      refuse,
    )) {
      for (const [i, row] of rows.entries()) {
        const relation = layout.relation === undefined ? undefined : row[layout.relation];
        yield {
          source: row[layout.row],
          target: row[layout.column],
          relation,
          origin: `${stream.source}, line ${lines[i]}`,
        };
      }
    }
  }
}
