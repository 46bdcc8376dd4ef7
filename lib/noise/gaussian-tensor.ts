import type * as tf from '@tensorflow/tfjs';
import { filledTensor } from '../backend';
import { fillGaussian, type Key } from '../random';

/** Standard Gaussians times `scale`, which may be negative. All noise enters TensorFlow.js here. */
export function gaussianTensor(key: Key, shape: number[], scale: number): tf.Tensor {
  return filledTensor(shape, (values) => fillGaussian(key, values, scale));
}
