import type { Tokenizer } from './tokenizer.js';

/** The most tokens that one character takes. */
const LONGEST_CHARACTER = 4;

/** Gives the text that each further token adds. An unfinished character waits for the token that ends it. */
export function textStream(tokenizer: Tokenizer, prompt: readonly number[]): (id: number) => string {
  // How a token is spelt can depend on the one before it.
  let before = prompt.slice(-LONGEST_CHARACTER);
  let shown = tokenizer.decode(before).length;
  // A token may end one character and start the next, so any number of them may end inside one.
  const waiting: number[] = [];
  return (id) => {
    waiting.push(id);
    const text = tokenizer.decode([...before, ...waiting]);
    const isUnfinished = text.endsWith('\ufffd');
    const added = text.slice(shown, isUnfinished ? -1 : undefined);
    if (!isUnfinished) before = waiting.splice(0);
    shown = isUnfinished ? shown + added.length : tokenizer.decode(before).length;
    return added;
  };
}
