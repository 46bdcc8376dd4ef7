import * as tf from '@tensorflow/tfjs';
import { fillGaussian, type Key } from '../random';

/** Gaussian noise on the active backend. All noise enters TensorFlow.js here. */
export function gaussianTensor(key: Key, shape: number[], stddev: number): tf.Tensor {
  const values = new Float32Array(tf.util.sizeFromShape(shape));
  return tf.tensor(fillGaussian(key, values, stddev), shape, 'float32');
}
