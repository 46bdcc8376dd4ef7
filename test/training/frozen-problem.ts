// A head on frozen layers, of which the second is large from a width of 500.
import * as tf from '@tensorflow/tfjs';
import { FEATURES } from './problem';

export function frozenModel({ width = 512, small = 1, large = 2 } = {}): tf.Sequential {
  const dense = (units: number, seed: number, more: object) =>
    tf.layers.dense({ units, kernelInitializer: tf.initializers.glorotUniform({ seed }), ...more });
  const frozen = { activation: 'tanh', trainable: false };
  const movingMeanInitializer = tf.initializers.constant({ value: small / 100 });
  const layers = [
    dense(width, small, { ...frozen, inputShape: [FEATURES] }),
    dense(width, large, frozen),
    tf.layers.batchNormalization({ trainable: false, movingMeanInitializer }),
    dense(2, 3, {}),
  ];
  return tf.sequential({ layers });
}
