// A mask holds a weight of at least 0 for each position. Its shape starts that of what it weighs.
import * as tf from '@tensorflow/tfjs';

/** Whether `mask` has one entry for each position of `values`: its shape starts theirs. */
export function covers(mask: tf.Tensor, values: tf.Tensor): boolean {
  return mask.shape.every((size, axis) => size === values.shape[axis]);
}

/** With axes of size 1 added at the end, up to `rank`. */
export function widened(x: tf.Tensor, rank: number): tf.Tensor {
  return x.reshape(Array.from({ length: rank }, (_, axis) => x.shape[axis] ?? 1));
}

/** `x` at the positions where `mask` is above 0, and `padding` elsewhere. It also clears NaN. */
export function padWith(x: tf.Tensor, mask: tf.Tensor, padding: tf.Tensor | number): tf.Tensor {
  const filler = typeof padding === 'number' ? tf.fill(x.shape, padding, x.dtype) : padding;
  return tf.where(widened(mask.toFloat(), x.rank).greater(0), x, filler);
}

/** A column of the data as a mask. An error for a bad entry would tell of it, so it counts as 0. */
export function toMask(column: tf.Tensor): tf.Tensor {
  const weights = column.toFloat();
  return tf.where(weights.greater(0).logicalAnd(weights.less(Infinity)), weights, 0);
}

/** The product of the masks that there are. */
export function jointMask(...masks: (tf.Tensor | undefined)[]): tf.Tensor | undefined {
  const present = masks.filter((mask) => mask !== undefined);
  if (present.length <= 1) return present[0];
  const rank = Math.max(...present.map((mask) => mask.rank));
  return present.map((mask) => widened(mask, rank)).reduce((all, mask) => all.mul(mask));
}

export function sumPerExample(values: tf.Tensor): tf.Tensor {
  return values.rank === 1 ? values : values.reshape([values.shape[0], -1]).sum(1);
}

/** `x`, with 1 in place of 0, for a divisor whose dividend is then 0 too. */
export const orOne = (x: tf.Tensor): tf.Tensor => tf.where(x.greater(0), x, 1);

/** Each example's mean under the weights of `mask`. One with no weight gives zero. */
export function meanPerExample(values: tf.Tensor, mask?: tf.Tensor): tf.Tensor {
  const axes = values.shape.map((_, axis) => axis).slice(1);
  if (!mask) return axes.length === 0 ? values : values.mean(axes);
  if (mask.size === mask.shape[0])
    return padWith(meanPerExample(values), mask.reshape([mask.size]), 0);
  const weighted = padWith(values, mask, 0).mul(widened(mask, values.rank));
  return sumPerExample(weighted).div(orOne(sumPerExample(mask).mul(values.size / mask.size)));
}
