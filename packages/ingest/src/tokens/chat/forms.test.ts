import { expect, test } from 'vitest';
import { conversationIn } from './forms.js';

const [user, assistant] = ['user', 'assistant'].map((role) => (content) => ({ role, content }));
const parts = (...texts) => texts.map((text) => ({ type: 'text', text }));

test.each([
  { messages: [user('a\n\nb'), { ...assistant('c'), tool_calls: null }], prompt: 'other' },
  { messages: [user(parts('a\n', '\nb')), assistant(parts('c'))] },
  {
    conversations: [
      { from: 'Human ', value: 'a\n\nb' },
      { from: 'gpt', value: 'c' },
    ],
  },
  { text: [user('a\n\nb'), assistant('c')] },
  { prompt: 'a\n\nb', response: 'c', system: '' },
  { prompt: [user('a\n\nb')], completion: [assistant('c')] },
  { instruction: 'a', input: 'b', output: 'c' },
  { instruction: 'a', input: '', context: 'b', output: 'c', history: [] },
  { instruction: 'a', context: ['b'], output: 'c' },
  { messages: JSON.stringify([user('a\n\nb'), assistant('c')]) },
  { instruction: 'a\n\nb', context: '', response: 'c' },
])('form %# is the same conversation', (record) => {
  expect(conversationIn(record, 'text')).toEqual([user('a\n\nb'), assistant('c')]);
});

test('a pair follows its history', () => {
  expect(conversationIn({ instruction: 'c', output: 'd', history: [['a', 'b']] }, 'text')).toEqual([
    user('a'),
    assistant('b'),
    user('c'),
    assistant('d'),
  ]);
});

test.each([
  [{ prompt: 'a', input: 4, response: 'b' }, 'malformed', 'message 1 has no text'],
  [{ prompt: 'a', response: 'b', history: 'c' }, 'malformed', 'its history'],
  [{ messages: 'a' }, 'malformed', 'not a list'],
  [{ messages: ['a'] }, 'malformed', 'message 1 is not an object'],
  [{ messages: [user('a')] }, 'malformed', 'no answer'],
  [{ messages: [user('a'), { ...assistant('b'), weight: 0 }] }, 'malformed', 'no answer'],
  [{ messages: [assistant('a')] }, 'malformed', 'starts with an answer'],
  [{ messages: [user('a'), { role: 'bot', content: 'b' }] }, 'malformed', 'the role "bot"'],
  [{ prompt: 'a', response: 4 }, 'malformed', 'message 2 has no text'],
  [{ prompt: 'a', response: ' ' }, 'empty', 'message 2'],
  [{ messages: [user([{ type: 'image' }]), assistant('b')] }, 'unsupported', '"image"'],
  [{ messages: [user('a'), { role: 'assistant', tool_calls: [{}] }] }, 'unsupported', 'tools'],
])('bad record %# says what is wrong', (record, reason, detail) => {
  expect(conversationIn(record, 'text')).toMatchObject({ reason, message: expect.stringContaining(detail) });
});
