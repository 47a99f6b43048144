// What generation keeps between tokens: each layer's keys and values, and a recording of the step for one token.
import type { AttentionOptions } from '@millrace/tensor';
import { cachedAttention, type CachedRows, Replayer, withRoom } from '@millrace/tensor/internal';
import * as tf from '@tensorflow/tfjs';

const LEAST_ROOM = 256;

/** For one sequence of one model. Its memory doubles whenever it is full. The caller disposes of it. */
export class KeyValueCache {
  tokens = 0;
  /** How many tokens fit before it grows. */
  room = 0;
  replayer = new Replayer();
  private layers: CachedRows[] = [];

  /** Gives what `pass` gives for tokens that follow those in the cache. It must call `attend` for each layer. */
  extend(tokens: Int32Array, pass: (tokens: Int32Array) => tf.Tensor2D): tf.Tensor2D {
    this.makeRoom(this.tokens + tokens.length);
    const step = ([own]: readonly NodeJS.TypedArray[]): Record<'result', tf.Tensor2D>[] => [
      { result: tf.tidy(() => pass(own as Int32Array)) },
    ];
    const [{ result }] = tokens.length === 1 ? this.replayer.take('token', [tokens], step) : step([tokens]);
    this.tokens += tokens.length;
    return result;
  }

  /** As `causalAttention` over all tokens so far, given the projections of the new ones. */
  attend(layer: number, [query, key, value]: tf.Tensor2D[], options: AttentionOptions): tf.Tensor2D {
    const empty = (): tf.Variable => tf.tidy(() => tf.variable(tf.zeros([this.room, key.shape[1]]), false));
    const rows = (this.layers[layer] ??= { keys: empty(), values: empty() });
    return cachedAttention({ query, key, value }, rows, { ...options, held: () => this.tokens });
  }

  /** Empties it. It can be used again. */
  dispose(): void {
    this.replayer.dispose();
    this.replayer = new Replayer();
    for (const { keys, values } of this.layers.splice(0)) tf.dispose([keys, values]);
    this.tokens = this.room = 0;
  }

  private makeRoom(tokens: number): void {
    if (tokens <= this.room) return;
    this.replayer.dispose();
    this.replayer = new Replayer();
    this.room = Math.max(LEAST_ROOM, 2 ** Math.ceil(Math.log2(tokens)));
    const grown = (rows: tf.Variable): tf.Variable => {
      const larger = tf.tidy(() => tf.variable(withRoom(rows, this.room), false));
      rows.dispose();
      return larger;
    };
    this.layers = this.layers.map(({ keys, values }) => ({ keys: grown(keys), values: grown(values) }));
  }
}
