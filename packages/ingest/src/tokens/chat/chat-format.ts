// Conversations as a model's ids. A template gives only text, so it is rendered once more with marks in the messages:
// they show where each message ends, and which names of special tokens were typed and so must stay text.
import { parseJson } from '@millrace/core/lean';
import { Skip } from '../../skip.js';
import type { AddedToken } from '../tokenizers/added-tokens.js';
import { withChatTemplate, withStops } from '../tokenizers/companions.js';
import { openTokenizer } from '../tokenizers/open.js';
import { escaped } from '../tokenizers/pre-tokenizer.js';
import type { TextRange, Tokenizer } from '../tokenizers/tokenizer.js';
import { isScored, type Message } from './messages.js';
import { compileTemplate, type Render } from './template.js';

/** Unicode keeps these out of text, for uses like this. A message's number goes between the last two. */
const [TYPED, END_OPEN, END_CLOSE] = ['\ufdd0', '\ufdd1', '\ufdd2'];
const ANY_MARK = /[\ufdd0-\ufdd2]/;
const MARKS = /\ufdd0|\ufdd1(\d+)\ufdd2/g;
/** They belong in an answer, even where they are special. */
const THINKING = ['<think>', '</think>'];

export const NEEDS_END_TOKEN =
  'conversations need a tokenizer with a token that can end an answer, which characters and bytes lack. ' +
  "To fine-tune, convert with --tokenizer and the model's folder or run. For a new model, convert with --tokenizer bpe";

export interface EncodedConversation {
  readonly ids: number[];
  /** The scored ids: from, to, from, to and so on. Each answer has its end-of-turn token. */
  readonly answers: number[];
  /** The template left out part of an answer, as many do with its thinking. */
  readonly isShortened: boolean;
}

/** Its functions throw a `Skip` for messages that the template cannot take. */
export interface ChatFormat {
  /** The one that was given, with the template, and stopping at the end of a turn. */
  readonly tokenizer: Tokenizer;
  encode(messages: readonly Message[]): EncodedConversation;
  /** The ids after which the model writes the next answer. */
  prompt(messages: readonly Message[]): number[];
}

/** A tokenizer that lacks <|im_end|> ends a turn with its own end token, so that its vocabulary need not grow. */
function chatMl(tokenizer: Tokenizer): string {
  const end = tokenizer.idOf('<|im_end|>') ?? tokenizer.eos ?? tokenizer.stops.at(-1);
  if (end === undefined) throw new Error(NEEDS_END_TOKEN);
  const literal = (id?: number): string => JSON.stringify(id === undefined ? '' : tokenizer.tokenOf(id));
  return (
    (tokenizer.addsBos ? `{{ ${literal(tokenizer.start)} }}` : '') +
    '{% for message in messages %}' +
    `{{ "<|im_start|>" + message["role"] + "\\n" + message["content"] + ${literal(end)} + "\\n" }}` +
    '{% endfor %}{% if add_generation_prompt %}{{ "<|im_start|>assistant\\n" }}{% endif %}'
  );
}

function specialNames(tokenizer: Tokenizer): Record<string, string> {
  const { start, addsBos, stops } = tokenizer;
  const { bos = addsBos ? start : undefined, eos = stops.at(-1), pad } = tokenizer;
  return Object.fromEntries(
    Object.entries({ bos_token: bos, eos_token: eos, pad_token: pad }).flatMap(([name, id]) =>
      id === undefined ? [] : [[name, tokenizer.tokenOf(id) as string]],
    ),
  );
}

function sharedLength<T>(a: ArrayLike<T>, b: ArrayLike<T>, fromInB = 0): number {
  let length = 0;
  while (length < a.length && a[length] === b[fromInB + length]) length++;
  return length;
}

function anyOf(tokens: readonly AddedToken[], flags?: string): RegExp {
  const names = tokens.map(({ content }) => content).sort((a, b) => b.length - a.length);
  return new RegExp(names.filter(Boolean).map(escaped).join('|') || '(?!)', flags);
}

/** What a template puts around an answer. */
interface Frame {
  /** From the end of a question to the start of its answer. */
  readonly opening: string;
  /** The part of that which the template leaves out of a prompt, if it has no generation prompt. */
  readonly missing: string;
  readonly endOfTurn: AddedToken;
  /** All that it writes for an ordinary exchange. */
  readonly exchange: string;
}

function frameOf(render: Render, added: readonly AddedToken[]): Frame {
  const question: Message = { role: 'user', content: `Question${END_OPEN}` };
  const answer: Message = { role: 'assistant', content: `${END_CLOSE}Answer${END_CLOSE}` };
  const asked = render([question], true).split(END_OPEN).at(1);
  // The last answer may be special: some templates open it with a block for thinking.
  const exchange = render([question, answer, question], false);
  const [before, , after] = exchange.split(END_OPEN).at(1)?.split(END_CLOSE) ?? [];
  if (asked === undefined || after === undefined)
    throw new Error('the chat template does not write a question and its answer');
  const name = anyOf(added).exec(after)?.[0];
  const endOfTurn = added.find(({ content }) => content === name);
  if (!endOfTurn) throw new Error('the chat template does not end an answer with a special token');
  const lacksPrompt = render([question], false).endsWith(END_OPEN + asked) && before.startsWith(asked);
  // A space belongs to the answer's first token.
  const missing = lacksPrompt ? before.slice(asked.length).replace(/ $/, '') : '';
  return {
    opening: before.slice(0, sharedLength(asked + missing, before)),
    missing,
    endOfTurn,
    exchange,
  };
}

interface Rendered {
  readonly text: string;
  readonly plain: TextRange[];
  /** Where the text of a message ends, by its index. */
  readonly ends: Map<number, number>;
}

function withoutMarks(marked: string): Rendered {
  const [plain, ends] = [[] as TextRange[], new Map<number, number>()];
  let removed = 0;
  const text = marked.replace(MARKS, (mark, index: string | undefined, at: number) => {
    if (index === undefined) plain.push([at - removed, at - removed + 1]);
    else ends.set(Number(index), at - removed);
    removed += mark.length;
    return '';
  });
  return { text, plain, ends };
}

const placesOf = <T>(value: T, all: { indexOf(value: T, from?: number): number }): number[] => {
  const places: number[] = [];
  for (let at = all.indexOf(value); at >= 0; at = all.indexOf(value, at + 1)) places.push(at);
  return places;
};

/** Templates trim and indent, so white space does not count. */
function holdsAll(written: string, { content, reasoning_content = '' }: Message): boolean {
  const [whole, ...parts] = [written, content, reasoning_content].map((text) => text.replace(/\s+/g, ''));
  return parts.every((part) => whole.includes(part));
}

const leftOut = ({ role }: Message, index: number): Skip =>
  new Skip(
    'unsupported',
    `the chat template leaves out ${role === 'system' ? 'the system prompt' : `message ${index + 1}`}`,
  );

/**
 * One that reads a special token's name wherever a template writes it. llama2.c's own encoder knows no such names, and
 * an early Llama's tokenizer.json normalizes them, and so finds them only after a space.
 */
async function encoderOf(given: Tokenizer): Promise<{ encoder: Tokenizer; added: AddedToken[] }> {
  const json = parseJson(given.toJson()) as { added_tokens?: AddedToken[]; normalizer?: unknown };
  const { added_tokens: added = [], normalizer } = json;
  const normalizes = normalizer && added.some(({ special, normalized }) => special && normalized);
  if (given.format === 'huggingface' && !normalizes) return { encoder: given, added };
  const added_tokens = added.map((token) => (token.special ? { ...token, normalized: false } : token));
  const bytes = Buffer.from(JSON.stringify({ ...json, added_tokens }));
  return { encoder: await openTokenizer({ format: 'huggingface', bytes }), added };
}

/** Through the tokenizer's own template, or else ChatML. Throws if that cannot be used. */
export async function openChatFormat(given: Tokenizer): Promise<ChatFormat> {
  const template = given.chatTemplate ?? chatMl(given);
  const { encoder, added } = await encoderOf(given);
  const render = await compileTemplate(template, specialNames(given));
  const { opening, missing, endOfTurn, exchange } = frameOf(render, added);
  const guarded = added.filter(({ content }) => !THINKING.includes(content));
  const specials = anyOf(
    guarded.filter(({ special }) => special),
    'g',
  );
  // A token that is not special cannot be spelt as text.
  const markers = anyOf(guarded.filter(({ special, content }) => !special && exchange.includes(content)));

  function mark(text: string): string {
    const marker = markers.exec(text)?.[0];
    if (marker)
      throw new Skip('unsupported', `a message holds ${marker}, with which the template marks turns`);
    if (ANY_MARK.test(text)) throw new Skip('malformed', 'a message holds a Unicode noncharacter');
    return text.replace(specials, `${TYPED}$&`);
  }

  function rendered(messages: readonly Message[], isPrompt: boolean): Rendered {
    const marked = messages.map((message, index): Message => {
      const [content, { reasoning_content: reasoning }] = [mark(message.content), message];
      // Before the white space, which a template may trim.
      const end = content.trimEnd().length;
      // A template may ask whether the system prompt is empty.
      const endMark =
        isPrompt || (end === 0 && message.role === 'system') ? '' : END_OPEN + index + END_CLOSE;
      return {
        ...message,
        content: content.slice(0, end) + endMark + content.slice(end),
        ...(reasoning && { reasoning_content: mark(reasoning) }),
      };
    });
    const result = withoutMarks(render(marked, isPrompt));
    if (result.text === render(messages, isPrompt)) return result;
    throw new Skip('unsupported', 'the chat template rewrites its messages, so that they cannot be found');
  }

  function encode(messages: readonly Message[]): EncodedConversation {
    const { text, plain, ends } = rendered(messages, false);
    const lost = messages.findIndex(({ content }, index) => !ends.has(index) && content.trim());
    if (lost >= 0) throw leftOut(messages[lost], lost);
    const ids = encoder.encode(text, plain);
    // The ends of turns are found in the text and in the ids alike, and so tie the two together.
    const typed = new Set(plain.map(([from]) => from));
    const inText = placesOf(endOfTurn.content, text).filter((at) => !typed.has(at));
    const inIds = placesOf(endOfTurn.id, ids);
    const [answers, lead] = [[] as number[], opening.trimStart()];
    let [turn, isShortened] = [0, false];
    for (const [index, message] of messages.entries()) {
      if (!isScored(message)) continue;
      const [asked = NaN, end = NaN] = [ends.get(index - 1), ends.get(index)];
      const opened = text.indexOf(lead, asked);
      const start = opened + lead.length;
      while (inText[turn] < end) turn++;
      if (!(opened >= asked && start <= end && turn < inText.length && inText.length === inIds.length))
        throw new Skip('unsupported', `the chat template does not write message ${index + 1} as an answer`);
      const [from, first] = turn === 0 ? [0, 0] : [inText[turn - 1], inIds[turn - 1]];
      const moved = plain.filter(([at]) => at >= from).map(([at, to]): TextRange => [at - from, to - from]);
      const before = sharedLength(encoder.encode(text.slice(from, start), moved), ids, first);
      answers.push(Math.max(1, first + before), inIds[turn] + 1);
      isShortened ||= !holdsAll(text.slice(asked, end), message);
    }
    return { ids, answers, isShortened };
  }

  return {
    tokenizer: withStops(given.chatTemplate ? given : withChatTemplate(given, template), [endOfTurn.id]),
    encode,
    prompt(messages) {
      const { text, plain } = rendered(messages, true);
      const [first] = messages;
      const hasSystem = first.role === 'system' && first.content.trim();
      if (hasSystem && render(messages.with(0, { ...first, content: TYPED }), true) === text)
        throw leftOut(first, 0);
      return encoder.encode(text + missing, plain);
    },
  };
}
