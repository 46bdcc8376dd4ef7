/** The gradients of a sum and a mean. TensorFlow.js's write an array of ones as large as the input. */
import * as tf from '@tensorflow/tfjs';
import type { Gradient, TapeNode } from '../backends/tape';
import { hasUserGradient } from './stock';

/** The same operations on a tf.fill, if this node would get TensorFlow.js's own gradient. */
export function reductionGradient(
  { kernelName, inputs }: TapeNode,
  attrs: tf.NamedAttrMap | undefined,
): Gradient | undefined {
  if ((kernelName !== tf.Sum && kernelName !== tf.Mean) || hasUserGradient(kernelName))
    return undefined;
  return ([dy]) => ({
    x: () => {
      const { shape } = inputs.x;
      const axes = tf.util.parseAxisParam(attrs?.axis as number[], shape);
      const kept = shape.map((length, axis) => (axes.includes(axis) ? 1 : length));
      const spread = tf.mul(tf.reshape(dy, kept), tf.fill(shape, 1, 'float32'));
      const count = tf.util.sizeFromShape(axes.map((axis) => shape[axis]));
      return kernelName === tf.Mean ? tf.div(spread, count) : spread;
    },
  });
}
