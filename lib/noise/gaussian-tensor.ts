import * as tf from '@tensorflow/tfjs';
import { fillGaussian, type Key } from '../random';

/** Standard Gaussians times `scale`, which may be negative. All noise enters TensorFlow.js here. */
export function gaussianTensor(key: Key, shape: number[], scale: number): tf.Tensor {
  const values = new Float32Array(tf.util.sizeFromShape(shape));
  return tf.tensor(fillGaussian(key, values, scale), shape, 'float32');
}
