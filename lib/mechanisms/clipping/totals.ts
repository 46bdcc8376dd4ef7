import * as tf from '@tensorflow/tfjs';
import type { Shape } from '../../compiler/graph/node';
import { RunningSums } from '../../tfjs/interpreter/running-sums';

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

/** Computes the totals of some records. */
export type Part = () => Totals;

/**
 * Joins one or more parts, one at a time, with a single rounding. The sensitivity has room for one
 * such rounding, so a sum of joins must be made as one join of all their parts.
 */
export function joinTotals(parts: readonly Part[]): Totals {
  if (parts.length === 1) return parts[0]();
  return tf.tidy(() => {
    const sums = new RunningSums();
    let [losses, norms] = [tf.zeros([0]), tf.zeros([0])];
    for (const part of parts) {
      const before = [losses, norms];
      const own = tf.tidy(part);
      [losses, norms] = [tf.concat([losses, own.losses]), tf.concat([norms, own.norms])];
      tf.dispose([before, own.losses, own.norms]);
      sums.take(own.summed);
    }
    return { losses, norms, summed: sums.results };
  });
}
