import * as tf from '@tensorflow/tfjs';
import { attention } from '../../tfjs/fused';
import type { Context, Decoder } from './architectures/architecture';

/**
 * Runs a decoder over texts a few tokens at a time, and keeps each block's keys and values. Texts are
 * padded on the left, so that all end level. No token attends to padding, or counts it as a position.
 */
export class KeyValueCache {
  private readonly blocks: tf.Tensor[][] = [];
  private length = 0;

  /** `padding` has each text's number of leading places that hold no token. */
  constructor(
    private readonly decoder: Decoder,
    private padding: readonly number[],
  ) {}

  /** Appends equally many tokens to each text. Gives the state of each one's last, [texts, width]. */
  append(tokens: number[][]): tf.Tensor {
    const count = tokens[0].length;
    const states = tf.tidy(() => {
      const places = tf
        .range(0, this.length + count)
        .sub(tf.tensor([...this.padding]).expandDims(1));
      const mask = places.greaterEqual(0).toFloat().expandDims(1);
      const context: Context = {
        positions: places.slice([0, this.length]).relu().toInt(),
        attend: (index, q, k, v) => {
          const before = this.blocks[index];
          const all = [k, v].map((x, i) => (before ? tf.concat([before[i], x], 1) : x.clone()));
          this.replace(index, all);
          return attention(q, all[0], all[1], { mask, causal: true });
        },
      };
      const ids = tf.tensor(tokens, undefined, 'int32');
      return this.decoder
        .states(ids, context, false)
        .slice([0, count - 1])
        .squeeze([1]);
    });
    this.length += count;
    return states;
  }

  /** Forgets all texts but those at `rows`. */
  retain(rows: number[]): void {
    if (rows.length === this.padding.length) return;
    this.padding = rows.map((row) => this.padding[row]);
    this.blocks.forEach((pair, index) =>
      tf.tidy(() =>
        this.replace(
          index,
          pair.map((x) => tf.gather(x, rows)),
        ),
      ),
    );
  }

  dispose(): void {
    tf.dispose(this.blocks);
  }

  private replace(index: number, pair: tf.Tensor[]): void {
    tf.dispose(this.blocks[index]);
    this.blocks[index] = pair.map((x) => tf.keep(x));
  }
}
