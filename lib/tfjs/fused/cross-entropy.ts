import * as tf from '@tensorflow/tfjs';
import { callFused, isTaped, withGradient } from './call';

/** For logits [..., classes] and int32 labels [...]. A label that names no class gives zero. */
export function crossEntropy(logits: tf.Tensor, labels: tf.Tensor): tf.Tensor {
  return withGradient(
    [logits],
    () => [callFused({ fn: 'crossEntropy' }, logits, labels), logits, labels],
    (dy, kept) => [callFused({ fn: 'crossEntropyGrad' }, ...kept, dy)],
  );
}

/**
 * `crossEntropy` of hidden × tableᵀ, for hidden [..., width] and a table [classes, width]. Unless the
 * table is trained, the logits are never held.
 */
export function projectedCrossEntropy(
  hidden: tf.Tensor,
  table: tf.Tensor,
  labels: tf.Tensor,
): tf.Tensor {
  return tf.tidy(() => {
    const width = table.shape[1]!;
    const [rows, flat] = [tf.reshape(hidden, [labels.size, width]), tf.reshape(labels, [-1])];
    const shaped = (losses: tf.Tensor): tf.Tensor => tf.reshape(losses, labels.shape);
    if (!isTaped())
      return shaped(callFused({ fn: 'projectedLoss', withGradient: false }, rows, table, flat));
    // A table that may need a gradient gets it as a product, from which its norm is factored.
    if (!(table instanceof tf.Variable) || table.trainable)
      return shaped(crossEntropy(tf.matMul(rows, table, false, true), flat));
    return shaped(
      withGradient(
        [rows],
        () => {
          const both = callFused({ fn: 'projectedLoss', withGradient: true }, rows, table, flat);
          const [gradient, losses] = tf.split(both, [width, 1], 1);
          return [losses, gradient];
        },
        (dy, [gradient]) => [tf.mul(gradient, dy)],
      ),
    );
  });
}
