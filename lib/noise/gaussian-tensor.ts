import type * as tf from '@tensorflow/tfjs';
import { type DrawSettings, drawsFor } from '../backend';
import type { Key } from '../random';

/** Standard Gaussians times `scale`, which may be negative. All noise enters TensorFlow.js here. */
export function gaussianTensor(
  settings: DrawSettings,
  key: Key,
  shape: number[],
  scale: number,
): tf.Tensor {
  return drawsFor(settings).gaussian(key, shape, scale);
}
