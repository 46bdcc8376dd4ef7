import * as tf from '@tensorflow/tfjs';
import type { Shape } from '../graph/node';

/** What clipping gives for some records. The fields are the outputs of `clippingGraph`. */
export type Totals = {
  readonly losses: tf.Tensor;
  readonly norms: tf.Tensor;
  readonly summed: tf.Tensor[];
};

export function noTotals(summedShapes: readonly Shape[]): Totals {
  return {
    losses: tf.zeros([0]),
    norms: tf.zeros([0]),
    summed: summedShapes.map((shape) => tf.zeros([...shape])),
  };
}

/** Joins the totals of `count` ≥ 1 sets of records, keeping only a few of them in memory at a time. */
export function joinTotals(
  count: number,
  totalsOf: (index: number) => Totals,
  first: number = 0,
): Totals {
  if (count === 1) return totalsOf(first);
  return tf.tidy(() => {
    // By halves, so that rounding grows with the logarithm of the count.
    const half = count >> 1;
    const [a, b] = [
      joinTotals(half, totalsOf, first),
      joinTotals(count - half, totalsOf, first + half),
    ];
    return {
      losses: tf.concat([a.losses, b.losses]),
      norms: tf.concat([a.norms, b.norms]),
      summed: a.summed.map((sum, i) => tf.add(sum, b.summed[i])),
    };
  });
}
