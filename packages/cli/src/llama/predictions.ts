// What `millrace predict` does for a Llama: it writes the text as it is drawn, and holds a chat.
import { createInterface } from 'node:readline';
import { UserError } from '@millrace/core';
import type { Message } from '@millrace/ingest';
import type { llama } from '@millrace/recipes';
import type { Loaded, Request, Result } from '../presenter.js';
import { say, warn } from '../terminal.js';

type Model = Loaded<typeof llama>;
type TextRequest = Request & Parameters<Model['predict']>[0];

/** What --json prints. */
interface Written {
  text: string;
  ids: number[];
  messages?: Message[];
}

async function* write(model: Model, request: TextRequest, written: Written): AsyncGenerator<string> {
  [written.text, written.ids] = ['', []];
  for await (const { text, ids } of model.predict(request)) {
    written.text += text;
    for (const id of ids) written.ids.push(id);
    yield text;
  }
}

/** Each line of the input is a message. */
async function* converse(model: Model, request: TextRequest, written: Written): AsyncGenerator<string, void> {
  const { stdin, stderr } = process;
  const messages = (written.messages = [] as Message[]);
  // The terminal edits the line itself, so Ctrl-C stays a signal.
  const lines = createInterface({ input: stdin, terminal: false, crlfDelay: Infinity });
  const ask = (): unknown => stdin.isTTY && stderr.write('> ');
  if (stdin.isTTY) say('Type a message and press Enter. Ctrl-D ends the chat.');
  try {
    ask();
    for await (const line of lines) {
      if (line.trim()) {
        messages.push({ role: 'user', content: line.replace(/^\ufeff/, '') });
        try {
          yield* write(model, { ...request, messages }, written);
          messages.push({ role: 'assistant', content: written.text });
          yield '\n';
        } catch (error) {
          // After a first answer the fault is this message's, and someone who types can try another.
          if (!(stdin.isTTY && messages.length > 1 && error instanceof UserError)) throw error;
          messages.pop();
          warn(error.message);
        }
      }
      ask();
    }
  } finally {
    lines.close();
  }
}

export async function present(model: Model, request: TextRequest): Promise<Result | AsyncIterable<string>> {
  const written: Written = { text: '', ids: [] };
  async function* texts(): AsyncGenerator<string> {
    if (request.chat && request.prompt === undefined && !request.inputs?.length)
      return yield* converse(model, request, written);
    yield* write(model, request, written);
    // A file or a pipe gets the text alone.
    if (process.stdout.isTTY) yield '\n';
  }
  if (!request.json) return texts();
  for (const pieces = texts(); !(await pieces.next()).done;);
  return { json: written, text: () => written.text };
}
