// What `millrace predict` does for a Llama: it writes the text as it is drawn.
import type { llama } from '@millrace/recipes';
import type { Loaded, Request, Result } from '../presenter.js';

export async function present(
  model: Loaded<typeof llama>,
  request: Request,
): Promise<Result | AsyncIterable<string>> {
  const pieces = model.predict(request);
  async function* texts(): AsyncGenerator<string> {
    for await (const { text } of pieces) yield text;
    // A file or a pipe gets the text alone.
    if (process.stdout.isTTY) yield '\n';
  }
  if (!request.json) return texts();
  const all = [];
  for await (const piece of pieces) all.push(piece);
  const json = { text: all.map(({ text }) => text).join(''), ids: all.flatMap(({ ids }) => ids) };
  return { json, text: () => json.text };
}
