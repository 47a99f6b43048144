// The ids that ask a Llama for its next answer.
import { UserError } from '@millrace/core';
import { bisect, messageOf } from '@millrace/core/internal';
import type { Message, Tokenizer } from '@millrace/ingest';
import { type ChatFormat, checkedMessages, openChatFormat } from '@millrace/ingest/internal';
import type { Log } from '../log.js';

/** Earlier turns make way so that this share of the context is free for the answer, if it may be that long. */
const ANSWER_SHARE = 1 / 4;

interface Chat {
  readonly system?: string;
  readonly messages?: readonly Message[];
  readonly prompt?: string;
}

const formats = new WeakMap<Tokenizer, ChatFormat>();

async function formatOf(tokenizer: Tokenizer, log: Log): Promise<ChatFormat> {
  let format = formats.get(tokenizer);
  if (format) return format;
  formats.set(tokenizer, (format = await openChatFormat(tokenizer)));
  if (!tokenizer.chatTemplate)
    log.warn(
      'These weights have no chat template, so ChatML is used. They may never have seen a conversation.',
    );
  return format;
}

function messagesOf({ system, messages = [], prompt }: Chat): Message[] {
  const all = checkedMessages(messages);
  if (system !== undefined)
    all.splice(0, Number(all[0]?.role === 'system'), { role: 'system', content: system });
  if (prompt !== undefined) all.push({ role: 'user', content: prompt });
  if (all.at(-1)?.role !== 'user') throw new Error("it must end in a user's message");
  return all;
}

/** With the system prompt, and as many of the latest turns as leave room for the answer. */
function latestTurns(format: ChatFormat, messages: readonly Message[], room: number): number[] {
  const whole = format.prompt(messages);
  if (whole.length <= room) return whole;
  const system = messages[0].role === 'system' ? [messages[0]] : [];
  const questions = messages.flatMap(({ role }, index) => (role === 'user' ? [index] : []));
  const from = (turn: number): number[] => format.prompt([...system, ...messages.slice(questions[turn])]);
  return from(bisect(questions.length - 1, (turn) => from(turn).length > room));
}

/** Also gives the tokenizer that stops at the end of a turn. */
export async function chatPrompt(
  tokenizer: Tokenizer,
  chat: Chat,
  { context, maxTokens }: { readonly context: number; readonly maxTokens: number },
  log: Log,
): Promise<{ ids: number[]; tokenizer: Tokenizer }> {
  try {
    const format = await formatOf(tokenizer, log);
    const ids = latestTurns(format, messagesOf(chat), context - Math.min(maxTokens, ANSWER_SHARE * context));
    if (ids.length <= context) return { ids, tokenizer: format.tokenizer };
    throw new Error(`its last message comes to ${ids.length} tokens, and the model's context is ${context}`);
  } catch (error) {
    throw new UserError(`The chat cannot be answered: ${messageOf(error)}.`);
  }
}
