import * as tf from '@tensorflow/tfjs';
import { callFused, withGradient } from './call';

export interface AttentionOptions {
  /** [batch, 1 or queries, keys], and zero where a key is hidden. */
  readonly mask?: tf.Tensor;
  /** Whether a query sees no later key. The last query is level with the last key. */
  readonly causal?: boolean;
  /** What the scores are multiplied by. By default 1 / √depth. */
  readonly scale?: number;
  /** The rate at which attention weights are dropped. By default 0. */
  readonly dropout?: number;
}

/** Dropout acts on the weights, which the fused operation never gives out. */
function withDropout(
  [q, k, v, mask]: tf.Tensor[],
  { causal, scale, dropout }: Required<Omit<AttentionOptions, 'mask'>>,
): tf.Tensor {
  const [[count, queries, heads, depth], [, keys, groups]] = [q.shape, k.shape];
  const byGroup = (x: tf.Tensor): tf.Tensor =>
    tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [count * groups, -1, depth]);
  const scores = tf.matMul(byGroup(tf.mul(q, scale)), byGroup(k), false, true);
  const shown = tf.notEqual(tf.expandDims(mask, 1), 0);
  const levels = tf.expandDims(tf.range(keys - queries, keys), 1);
  const seen = causal ? tf.logicalAnd(shown, tf.lessEqual(tf.range(0, keys), levels)) : shown;
  const seesAny = tf.any(seen, -1, true);
  const bias = tf.where(tf.logicalOr(seen, tf.logicalNot(seesAny)), 0, -Infinity);
  const weights = tf.softmax(tf.add(tf.reshape(scores, [count, heads, queries, keys]), bias));
  const mixed = tf.matMul(tf.reshape(tf.dropout(weights, dropout), scores.shape), byGroup(v));
  const byHead = tf.reshape(mixed, [count, heads, queries, depth]);
  return tf.transpose(tf.mul(byHead, tf.cast(seesAny, 'float32')), [0, 2, 1, 3]);
}

/**
 * For queries [batch, queries, heads, depth], and keys and values [batch, keys, groups, depth] that
 * each serve heads / groups heads in a row. A query that sees no key gives zeros.
 */
export function attention(
  q: tf.Tensor,
  k: tf.Tensor,
  v: tf.Tensor,
  { mask, causal = false, scale = q.shape[3]! ** -0.5, dropout = 0 }: AttentionOptions = {},
): tf.Tensor {
  return tf.tidy(() => {
    const operands = [q, k, v, mask ?? tf.ones([1, 1, k.shape[1]!])];
    if (dropout > 0) return withDropout(operands, { causal, scale, dropout });
    return withGradient(
      [q, k, v],
      () => [callFused({ fn: 'attention', causal, scale }, ...operands), ...operands],
      (dy, kept) => {
        const joined = callFused({ fn: 'attentionGrad', causal, scale }, ...kept, dy);
        const sizes = [q, k, v].map(({ size, shape }) => size / shape[0]);
        return tf.split(joined, sizes, 1).map((part, i) => tf.reshape(part, kept[i].shape));
      },
    );
  });
}
