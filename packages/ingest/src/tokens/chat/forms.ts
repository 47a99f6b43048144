// The forms in which data sets hold a conversation, as one list of messages.
import { isTree, parseJson, type Tree } from '@millrace/core/internal';
import { Skip } from '../../skip.js';
import { isScored, type Message } from './messages.js';

const LIST_KEYS = ['messages', 'conversations', 'conversation'];
const PROMPT_KEYS = ['prompt', 'instruction'];
const ANSWER_KEYS = ['response', 'completion', 'output'];
/** What Alpaca and Dolly add to an instruction. */
const INPUT_KEYS = ['input', 'context'];
export const CONVERSATION_KEYS = [
  ...LIST_KEYS,
  ...PROMPT_KEYS,
  ...ANSWER_KEYS,
  ...INPUT_KEYS,
  'history',
  'system',
  'tools',
];

const ROLES = new Map<unknown, Message['role']>([
  ['system', 'system'],
  ['user', 'user'],
  ['human', 'user'],
  ['assistant', 'assistant'],
  ['gpt', 'assistant'],
]);
const TOOL_ROLES: unknown[] = ['tool', 'function', 'ipython', 'function_call', 'observation'];
const USES_TOOLS = 'it uses tools, which Millrace does not train on';

/** Tables fill a missing value in with any of these. */
const isAbsent = (value: unknown): boolean =>
  value === undefined || value === null || value === '' || (Array.isArray(value) && value.length === 0);

function textOfPart(part: unknown, which: string): string {
  if (typeof part === 'string') return part;
  const { type = 'text', text } = isTree(part) ? part : ({} as Tree);
  if (type !== 'text')
    throw new Skip('unsupported', `${which} has a part of the type ${JSON.stringify(type)}, not text`);
  if (typeof text === 'string') return text;
  throw new Skip('malformed', `${which} has no text as its content`);
}

function messageOf(given: unknown, index: number): Message {
  const which = `message ${index + 1}`;
  if (!isTree(given)) throw new Skip('malformed', `${which} is not an object with a role and a content`);
  const named = given.role ?? given.from;
  const word = typeof named === 'string' ? named.trim().toLowerCase() : named;
  if (TOOL_ROLES.includes(word) || !isAbsent(given.tool_calls) || !isAbsent(given.function_call))
    throw new Skip('unsupported', USES_TOOLS);
  const role = ROLES.get(word);
  if (!role)
    throw new Skip(
      'malformed',
      `${which} has ${named === undefined ? 'no role' : `the role ${JSON.stringify(named)}`}, and needs system, user or assistant`,
    );
  const { reasoning_content, weight } = given;
  return {
    role,
    content: [given.content ?? given.value]
      .flat()
      .map((part) => textOfPart(part, which))
      .join(''),
    ...(typeof reasoning_content === 'string' && reasoning_content && { reasoning_content }),
    ...(weight === 0 && { weight }),
  };
}

/** Throws a `Skip` that says what is wrong. */
export function checkedMessages(given: unknown): Message[] {
  if (!Array.isArray(given)) throw new Skip('malformed', 'its messages are not a list');
  return given.map(messageOf);
}

/** The same for a conversation to train on, which needs an answer. */
export function answeredMessages(given: unknown): Message[] {
  const messages = checkedMessages(given);
  const empty = messages.findIndex((message) => isScored(message) && !message.content.trim());
  if (empty >= 0) throw new Skip('empty', `its answer in message ${empty + 1} is empty`);
  if (!messages.some(isScored)) throw new Skip('malformed', 'it has no answer by the assistant');
  if (isScored(messages[0])) throw new Skip('malformed', 'it starts with an answer to nothing');
  return messages;
}

/** Whether records with these keys are conversations. */
export function holdsConversation(keys: readonly string[]): boolean {
  const has = (names: string[]): boolean => names.some((name) => keys.includes(name));
  return has(LIST_KEYS) || (has(PROMPT_KEYS) && has(ANSWER_KEYS));
}

/** A table's cell holds a list as JSON. */
const listIn = (value: unknown): unknown => (typeof value === 'string' ? (parseJson(value) ?? value) : value);

const exchangeOf = ([question, answer]: unknown[]): unknown[] => [
  { role: 'user', content: question },
  { role: 'assistant', content: answer },
];

/** LLaMA-Factory's earlier turns. */
function historyIn({ history }: Tree): unknown[] {
  const pairs = isAbsent(history) ? [] : listIn(history);
  if (Array.isArray(pairs) && pairs.every((pair) => Array.isArray(pair) && pair.length === 2))
    return pairs.flatMap(exchangeOf);
  throw new Skip('malformed', 'its history is not a list of pairs of a prompt and an answer');
}

function turnsIn(record: Tree, key: string): unknown {
  const under = (names: string[]): unknown =>
    names.map((name) => record[name]).find((value) => value !== undefined && value !== null);
  const [list, prompt, answer] = [[key, ...LIST_KEYS], PROMPT_KEYS, ANSWER_KEYS].map(under);
  if (list !== undefined) return listIn(list);
  if (Array.isArray(prompt) && Array.isArray(answer)) return [prompt, answer].flat();
  const inputs = INPUT_KEYS.flatMap((name) => record[name]).filter((input) =>
    typeof input === 'string' ? input.trim() : !isAbsent(input),
  );
  const question = [prompt, ...inputs.flatMap((input) => ['\n\n', input])].flat();
  return [...historyIn(record), ...exchangeOf([question, answer])];
}

/** `undefined` if the record is in no form of a conversation. Its messages may also be a list under `key`. */
export function conversationIn(record: Tree, key: string): Message[] | Skip | undefined {
  const isNamed = Array.isArray(record[key]) && record[key].some(isTree);
  if (!isNamed && !holdsConversation(Object.keys(record))) return undefined;
  if (!isAbsent(record.tools)) return new Skip('unsupported', USES_TOOLS);
  try {
    const messages = checkedMessages(turnsIn(record, key));
    const addsSystem = !isAbsent(record.system) && messages[0]?.role !== 'system';
    return answeredMessages([
      ...(addsSystem ? [{ role: 'system', content: record.system }] : []),
      ...messages,
    ]);
  } catch (error) {
    if (error instanceof Skip) return error;
    throw error;
  }
}
