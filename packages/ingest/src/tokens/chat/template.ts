// Runs a chat template. It is a program in someone else's file, so its time and memory are bounded.
import { getHeapStatistics } from 'node:v8';
import { messageOf } from '@millrace/core/lean';
import { Skip } from '../../skip.js';
import type { Message } from './messages.js';

const MOST_SECONDS = 10;
/** As in Jinja's sandbox. */
const LONGEST_RANGE = 100_000;
/** A value may be this many times as long as the messages, with room for the template's own text. */
const [MOST_GROWTH, OWN_TEXT] = [8, 2 ** 20];
/** All its values together may take this many times the longest's length, in bytes. */
const MOST_MEMORY = 256;
/** The heap is measured each time that values of this length in all have been met. */
const MEASURED_EVERY = 2 ** 20;

/** What we use of the library, whose own declarations do not resolve under Node's module rules. */
interface Library {
  Template: new (source: string) => { parsed: unknown; render(variables: object): string };
  Environment: new () => { set(name: string, value: unknown): void };
  Interpreter: new (globals: object) => {
    run(program: unknown): { value: string };
    evaluate(statement: unknown, scope: unknown): { value: unknown };
  };
}

/** Throws a `Skip` if the template itself refuses the messages. */
export type Render = (messages: readonly Message[], addsGenerationPrompt: boolean) => string;

function range(first: number, last?: number, step = 1): number[] {
  const [start, stop] = last === undefined ? [0, first] : [first, last];
  const length = Math.ceil((stop - start) / step);
  if (!(length <= LONGEST_RANGE)) throw new Error(`it asks for a range of over ${LONGEST_RANGE} numbers`);
  return Array.from({ length }, (_, i) => start + i * step);
}

function raise_exception(message: string): never {
  throw new Skip('malformed', `the chat template refuses it: ${String(message).replace(/[.!]$/, '')}`);
}

function orRefusal<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof Skip) throw error;
    throw new Error(`the chat template cannot be run: ${messageOf(error)}`, { cause: error });
  }
}

/** `tokens` are the special tokens that it may name, such as `bos_token`. */
export async function compileTemplate(
  source: string,
  tokens: Readonly<Record<string, string>>,
): Promise<Render> {
  const { Template, Environment, Interpreter } = (await import('@huggingface/jinja')) as unknown as Library;
  // Jinja reads every line ending as \n, and a checkout on Windows has others.
  const { parsed } = orRefusal(() => new Template(source.replace(/\r\n?/g, '\n')));
  const date = new Template('{{ strftime_now(format) }}');
  const globals = {
    ...{ true: true, false: false, none: null, True: true, False: false, None: null },
    ...{ range, raise_exception, strftime_now: (format: string) => date.render({ format }) },
    ...{ ...tokens, tools: null, documents: null },
  };

  class BoundedInterpreter extends Interpreter {
    private readonly deadline = performance.now() + 1000 * MOST_SECONDS;
    private unmeasured = 0;
    private firstHeap: number | undefined;

    constructor(
      scope: object,
      private readonly longest: number,
    ) {
      super(scope);
    }

    override evaluate(statement: unknown, scope: unknown): { value: unknown } {
      if (performance.now() > this.deadline) throw new Error(`it takes over ${MOST_SECONDS} seconds`);
      const result = super.evaluate(statement, scope);
      const { value } = result;
      const length = typeof value === 'string' || Array.isArray(value) ? value.length : 1;
      if (length > this.longest) throw new Error('it writes far more than the conversation holds');
      if ((this.unmeasured += length) >= MEASURED_EVERY) this.measure();
      return result;
    }

    private measure(): void {
      const heap = getHeapStatistics().used_heap_size;
      this.unmeasured = 0;
      if (heap - (this.firstHeap ??= heap) > MOST_MEMORY * this.longest)
        throw new Error('it takes far more memory than the conversation needs');
    }
  }

  return (messages, add_generation_prompt) => {
    const scope = new Environment();
    for (const [name, value] of Object.entries({ ...globals, messages, add_generation_prompt }))
      scope.set(name, value);
    const longest = OWN_TEXT + MOST_GROWTH * JSON.stringify(messages).length;
    return orRefusal(() => new BoundedInterpreter(scope, longest).run(parsed).value);
  };
}
