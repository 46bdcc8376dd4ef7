// Losses whose gradients take each path through the clipper.
import * as tf from '@tensorflow/tfjs';
import { attention, gelu, normalize, projectedCrossEntropy } from '../../../../lib/tfjs/fused';

/** An argument of the loss, without its batch axis. With `below`, it holds tokens. */
export type Column = { shape: number[]; below?: number };

export interface Model {
  variables: number[][];
  /** Weights that are not trained. The loss gets them after the others. */
  frozen?: number[][];
  columns: Column[];
  /** The weights are zero, so that the loss is finite whatever the gradient is. */
  linear?: boolean;
  loss(variables: tf.Variable[], ...example: tf.Tensor[]): tf.Tensor;
}

const rows = (x) => tf.reshape(x, [-1, x.shape.at(-1)]);

/** The gradient is aᵀb, so a record chooses each factor freely. The second is the sum of b's rows. */
const product = (positions, m, n, bias = false): Model => ({
  variables: bias ? [[m, n], [n]] : [[m, n]],
  columns: [{ shape: [positions, m] }, { shape: [positions, n] }],
  linear: true,
  loss: ([w, offset], a, b) => tf.sum(tf.mul(tf.add(tf.matMul(rows(a), w), offset ?? 0), rows(b))),
});

const lookup = (height): Model => ({
  variables: [[height, 3]],
  columns: [{ shape: [4], below: 3 }, { shape: [4, 3] }],
  linear: true,
  loss: ([table], tokens, b) => tf.sum(tf.mul(tf.gather(table, tf.reshape(tokens, [-1])), rows(b))),
});

/** A block of a language model, whose table is also its output layer. */
function decoder(w, table, tokens, x) {
  const h = tf.add(tf.gather(table, tf.reshape(tokens, [-1])), rows(x));
  const heads = tf.reshape(
    tf.matMul(normalize(h, { epsilon: 1e-5, centred: true }), w),
    [1, 3, 6, -1],
  );
  const [q, k, v] = tf.split(heads, [4, 1, 1], 2);
  const mask = tf.reshape(tf.greater(tokens, 0), [1, 1, 3]);
  const mixed = gelu(tf.reshape(attention(q, k, v, { mask, causal: true }), h.shape));
  return tf.mean(projectedCrossEntropy(tf.add(h, mixed), table, tf.reshape(tokens, [-1])));
}

export const MODELS = {
  /** The gradient is the record. */
  plain: {
    variables: [[5]],
    columns: [{ shape: [5] }],
    linear: true,
    loss: ([w], x) => tf.sum(tf.mul(x, w)),
  },
  outer: product(1, 3, 2),
  outerWithBias: product(1, 2, 1, true),
  shortSequence: product(2, 20, 18),
  longSequence: product(5, 3, 4),
  table: lookup(40),
  smallTable: lookup(3),
  /** A weight that is split has a piece for each block. */
  split: {
    variables: [[3, 4]],
    columns: [{ shape: [3] }, { shape: [2] }],
    linear: true,
    loss: ([w], a, b) =>
      tf.sum(tf.mul(tf.addN(tf.split(w, 2, 1).map((half) => tf.matMul(a, half))), b)),
  },
  /** Widths that leave parts of vectors and tiles over, and a product deeper than one panel. */
  network: {
    variables: [[259, 19], [19], [19, 3]],
    columns: [{ shape: [259] }, { shape: [3] }],
    loss: ([w, bias, v], x, y) =>
      tf.sum(tf.mul(tf.logSoftmax(tf.matMul(tf.tanh(tf.add(tf.matMul(x, w), bias)), v)), y)),
  },
  convolution: {
    variables: [
      [3, 3, 1, 3],
      [12, 2],
    ],
    columns: [{ shape: [4, 4, 1] }, { shape: [2] }],
    loss: ([filter, w], x, y) => {
      const pooled = tf.maxPool(tf.relu(tf.conv2d(x, filter, 1, 'same')), 2, 2, 'valid');
      return tf.sum(tf.squaredDifference(tf.matMul(tf.reshape(pooled, [1, 12]), w), y));
    },
  },
  attention: {
    variables: [[30, 20], [20, 20], [20]],
    columns: [{ shape: [2], below: 4 }, { shape: [2, 20] }],
    loss: ([table, w, gain], tokens, x) => {
      const h = tf.add(tf.gather(table, tf.reshape(tokens, [-1])), rows(x));
      const mixed = tf.matMul(tf.softmax(tf.matMul(tf.matMul(h, w), h, false, true)), h);
      return tf.mean(tf.square(tf.mul(mixed, gain)));
    },
  },
  /** The product and the rows meet at the table's first rows, where a record can make them cancel. */
  tied: {
    variables: [[24, 18]],
    columns: [{ shape: [2, 24] }, { shape: [2, 18] }, { shape: [3], below: 2 }, { shape: [3, 18] }],
    linear: true,
    loss: ([table], a, b, tokens, c) =>
      tf.add(
        tf.sum(tf.mul(tf.matMul(rows(a), table), rows(b))),
        tf.sum(tf.mul(tf.gather(table, tf.reshape(tokens, [-1])), rows(c))),
      ),
  },
  decoder: {
    variables: [
      [16, 24],
      [60, 16],
    ],
    columns: [{ shape: [3], below: 4 }, { shape: [3, 16] }],
    loss: ([w, table], tokens, x) => decoder(w, table, tokens, x),
  },
  frozenDecoder: {
    variables: [[16, 24]],
    frozen: [[1030, 16]],
    columns: [{ shape: [3], below: 4 }, { shape: [3, 16] }],
    loss: ([w, table], tokens, x) => decoder(w, table, tokens, x),
  },
  /** Its second frozen weight is large, and hardly read. */
  mostlyFrozen: {
    variables: [[3, 128]],
    frozen: [
      [128, 128],
      [2 ** 20, 1],
    ],
    columns: [{ shape: [2, 3] }, { shape: [2, 1] }],
    loss: ([w, frozen, large], x, y) =>
      tf.sum(
        tf
          .matMul(tf.tanh(tf.matMul(rows(x), w)), frozen)
          .mul(rows(y))
          .mul(large.slice(1, 2)),
      ),
  },
} satisfies Record<string, Model>;
