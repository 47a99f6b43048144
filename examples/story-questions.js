// Writes a made-up task as conversations in JSON Lines: a short story, and questions about it.
//
//   node examples/story-questions.js > questions.jsonl
import { randomFor } from '@millrace/core';

const NAMES = ['Lily', 'Tom', 'Ben', 'Mia', 'Sam', 'Anna', 'Max', 'Sue'];
const COLORS = ['red', 'blue', 'green', 'yellow', 'pink', 'black'];
const THINGS = ['ball', 'hat', 'box', 'kite', 'book', 'car', 'doll', 'cake'];
const PLACES = ['park', 'garden', 'house', 'forest', 'shop', 'yard'];
const COUNT = 3000;

const random = randomFor('story questions');
/** @type {<T>(choices: T[]) => T} */
const pick = (choices) => choices[random.below(choices.length)];

for (let i = 0; i < COUNT; i++) {
  const [name, color, thing, place] = [NAMES, COLORS, THINGS, PLACES].map(pick);
  const exchanges = [
    ['Who found it?', `${name} found it.`],
    [`What did ${name} find?`, `${name} found a ${thing}.`],
    ['What color is it?', `The ${thing} is ${color}.`],
    ['Where was it?', `It was in the ${place}.`],
  ];
  const messages = Array.from({ length: pick([1, 2, 3]) }, () => pick(exchanges)).flatMap(
    ([question, answer]) => [
      { role: 'user', content: question },
      { role: 'assistant', content: answer },
    ],
  );
  messages[0].content = `${name} found a ${color} ${thing} in the ${place}. ${messages[0].content}`;
  console.log(JSON.stringify({ messages }));
}
