// A set of conversations stores their tokens end to end, as it would text. An asset for each split says where each
// conversation ends, and which of its tokens are answers.
import { SPLITS, type Split } from '../shards/manifest.js';
import type { ShardSet } from '../shards/shard-set.js';

export const conversationsAsset = (split: Split): string => `conversations-${split}.f64`;

export interface Conversation {
  /** Its file's place in `about.conversations.sources`. */
  readonly source: number;
  /** Its line or row there, or 0. */
  readonly record: number;
  /** A 53-bit hash of its messages, which no template or seed changes. */
  readonly key: number;
  readonly tokens: number;
  /** Its scored tokens: from, to, from, to and so on. */
  readonly answers: ArrayLike<number>;
}

const HEAD = 5;

/** As the asset has it. */
export function numbersOf({ source, record, key, tokens, answers }: Conversation): number[] {
  return [source, record, key, tokens, answers.length, ...Array.from(answers)];
}

/** The window that holds it: all that comes before its last scored token. */
export const windowOfConversation = ({ answers }: Pick<Conversation, 'answers'>): number =>
  answers[answers.length - 1] - 1;

/** With the place of its first token in the split. */
export type PlacedConversation = Conversation & { readonly start: number };

export class Conversations {
  private readonly offsets: number[] = [];
  private readonly starts: number[] = [];

  constructor(private readonly numbers: Float64Array) {
    for (let at = 0, start = 0; at < numbers.length; at += HEAD + numbers[at + 4]) {
      this.offsets.push(at);
      this.starts.push(start);
      start += numbers[at + 3];
    }
  }

  static async of(shards: ShardSet, split: Split | 'all'): Promise<Conversations> {
    const names = (split === 'all' ? SPLITS : [split]).map(conversationsAsset);
    const assets = await Promise.all(names.map((name) => shards.asset(name)));
    const bytes = Buffer.concat(assets.filter((asset) => asset !== undefined));
    return new Conversations(new Float64Array(new Uint8Array(bytes).buffer));
  }

  get length(): number {
    return this.offsets.length;
  }

  at(index: number): PlacedConversation {
    const at = this.offsets[index];
    const [source, record, key, tokens, count] = this.numbers.subarray(at, at + HEAD);
    const answers = this.numbers.subarray(at + HEAD, at + HEAD + count);
    return { source, record, key, tokens, answers, start: this.starts[index] };
  }

  *[Symbol.iterator](): Generator<PlacedConversation> {
    for (let index = 0; index < this.length; index++) yield this.at(index);
  }
}
