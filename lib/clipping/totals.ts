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

/** a + b, and exactly what rounding it lost (Knuth's two-sum). */
function twoSum(a: tf.Tensor, b: tf.Tensor): [sum: tf.Tensor, lost: tf.Tensor] {
  const sum = tf.add(a, b);
  const fromB = tf.sub(sum, a);
  return [sum, tf.add(tf.sub(a, tf.sub(sum, fromB)), tf.sub(b, fromB))];
}

/** Joins the totals of `count` ≥ 1 sets of records, one at a time, with only a single rounding. */
export function joinTotals(count: number, totalsOf: (index: number) => Totals): Totals {
  if (count === 1) return totalsOf(0);
  return tf.tidy(() => {
    const { losses, norms, summed } = totalsOf(0);
    let sofar = { losses, norms, sums: summed.map((sum) => [sum, tf.scalar(0)]) };
    for (let index = 1; index < count; index++) {
      const before = sofar;
      sofar = tf.tidy(() => {
        const next = totalsOf(index);
        const sums = before.sums.map(([held, lostBefore], i) => {
          const [sum, lost] = twoSum(held, next.summed[i]);
          return [sum, tf.add(lostBefore, lost)];
        });
        return {
          losses: tf.concat([before.losses, next.losses]),
          norms: tf.concat([before.norms, next.norms]),
          sums,
        };
      });
      tf.dispose(before);
    }
    return {
      losses: sofar.losses,
      norms: sofar.norms,
      summed: sofar.sums.map(([sum, lost]) => tf.add(sum, lost)),
    };
  });
}
