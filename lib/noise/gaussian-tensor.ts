import type * as tf from '@tensorflow/tfjs';
import { secureDraws } from '../backend';
import type { Key } from '../random';

/** Standard Gaussians times `scale`, which may be negative. All noise enters TensorFlow.js here. */
export function gaussianTensor(key: Key, shape: number[], scale: number): tf.Tensor {
  return secureDraws().gaussian(key, shape, scale);
}
