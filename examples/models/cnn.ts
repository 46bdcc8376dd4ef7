import * as tf from '@tensorflow/tfjs';

/** A small tanh network for 28×28 images (Papernot et al. 2021): 26,010 parameters, giving logits. */
export function cnn(): tf.LayersModel {
  const shared = { activation: 'tanh', kernelInitializer: 'leCunUniform' } as const;
  return tf.sequential({
    layers: [
      tf.layers.conv2d({
        ...shared,
        inputShape: [28, 28, 1],
        filters: 16,
        kernelSize: 8,
        strides: 2,
        padding: 'same',
      }),
      tf.layers.maxPooling2d({ poolSize: 2, strides: 1 }),
      tf.layers.conv2d({ ...shared, filters: 32, kernelSize: 4, strides: 2 }),
      tf.layers.maxPooling2d({ poolSize: 2, strides: 1 }),
      tf.layers.flatten(),
      tf.layers.dense({ ...shared, units: 32 }),
      tf.layers.dense({ ...shared, units: 10, activation: 'linear' }),
    ],
  });
}
