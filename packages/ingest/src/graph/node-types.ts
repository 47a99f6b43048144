// Whether the two ends of an edge are of one type. User 3 and book 3 are two nodes, but follower 3 and followee 3
// are one, and only the header can tell.
import { wordsOf } from '../inputs/column-names.js';
import { faultAt, type Head, type Layout } from './head.js';
import { areWholeNumbers } from './ids.js';

/** Words for a part in an edge, or for an id, which say nothing of a node's type. */
const ROLES = new Set(
  `id ids idx index node name source target src dst dest from to head tail start end origin destination first second
  left right parent child friend follower followee followed following citing cited sender receiver recipient caller
  callee manager neighbor neighbour other related similar subject object row column`.split(/\s+/),
);

/** Two words of one line may mean the same nodes. Words of different lines do not. */
const KINDS = [
  'user customer member person student author patient player actor reviewer reader viewer employee',
  'item product book movie film song track album game article paper post video course recipe app page repo',
  'business restaurant shop store venue place company',
  'tag genre category topic keyword skill',
  'group club team project community',
  'drug compound chemical',
  'gene protein',
  'disease symptom',
].map((line) => line.split(' '));

/** `source_user_id` and `Users2` give user. */
const stemOf = (name: string): string =>
  wordsOf(name)
    .filter((word) => !ROLES.has(word) && /\p{L}{2}/u.test(word))
    .join('_');

function kindOf(name: string): { word: string; line: number } | undefined {
  const stem = stemOf(name);
  for (const word of [stem, stem.replace(/(s|id)$/, '')]) {
    const line = KINDS.findIndex((words) => words.includes(word));
    if (line >= 0) return { word, line };
  }
  return undefined;
}

export const namesAKind = (name: string): boolean => kindOf(name) !== undefined;

/** Whether the column of that name could hold a node. */
export const namesANode = (name: string): boolean =>
  namesAKind(name) || wordsOf(name).some((word) => word !== 'name' && ROLES.has(word));

/** The two types, if the header shows that they differ. */
export function typesOf(head: Head, { names, row, column, headerAt }: Layout): Layout['types'] {
  if (!names) return undefined;
  const ends = [names[row], names[column]];
  // Neo4j's :START_ID(Person)
  const spaces = ends.map((name) => /_ID\(([\w-]+)\)$/.exec(name)?.[1]);
  if (spaces[0] && spaces[1]) return spaces[0] === spaces[1] ? undefined : [spaces[0], spaces[1]];
  const [first, second] = ends.map(kindOf);
  if (first && second && first.line !== second.line) return [first.word, second.word];
  const stems = ends.map(stemOf);
  const rows = head.rows.slice(headerAt + 1).filter((cells) => cells[row] && cells[column]);
  // Names and codes that are equal mean the same node, but two columns may each be counted from 1.
  const areCounted =
    rows.length > 0 && [row, column].every((at) => areWholeNumbers(rows.map((cells) => cells[at])));
  if (!areCounted || stems[0] === stems[1] || stems.includes('')) return undefined;
  const types = stems.every((stem) => /^\w+$/.test(stem)) ? stems.join() : 'first,second';
  throw faultAt(
    head,
    headerAt,
    `it is not clear whether a number means the same node in "${ends[0]}" as in "${ends[1]}". ` +
      `Add --node-types node if it does, or --node-types ${types} if it does not`,
  );
}
