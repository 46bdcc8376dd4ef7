/** The operations that TensorFlow.js writes with tf.customGrad, as a trace differentiates them. */
import * as tf from '@tensorflow/tfjs';

export type Definition = Parameters<typeof tf.customGrad>[0];
type Operation = (...inputs: tf.Tensor[]) => tf.Tensor;

/** The forward pass alone, whose kernels then join the tape one by one. */
const opened = (definition: Definition, inputs: tf.Tensor[]): tf.Tensor =>
  tf.tidy(() => definition(...inputs, () => undefined).value);

/** TensorFlow.js takes the labels to add up to 1, and has their own gradient wrong. */
const softmaxCrossEntropy: Operation = (labels, logits) =>
  tf.tidy(() => tf.neg(tf.sum(tf.mul(tf.logSoftmax(tf.cast(logits, 'float32')), labels), -1)));

/**
 * What to run for a definition that the operation `within` makes, or undefined to leave it as it is.
 * Under a second tape none will do, as what it keeps for the way back would pass for a constant.
 */
export function withoutCustomGradient(
  definition: Definition,
  within: string | undefined,
  tapes: number,
  inputs: tf.Tensor[],
): tf.Tensor | undefined {
  if (tapes === 0) return undefined;
  switch (within) {
    case 'softmaxCrossEntropy':
      return softmaxCrossEntropy(...inputs);
    case 'logSoftmax':
      return tapes > 1 ? opened(definition, inputs) : undefined;
    case 'fusedMatMul': {
      const broadcasts = inputs[0].shape[0] !== inputs[1].shape[0];
      return broadcasts || tapes > 1 ? opened(definition, inputs) : undefined;
    }
    // Theirs refuse dilations and channels first, and forget the rounding mode.
    case 'fusedConv2d':
    case 'fusedDepthwiseConv2d':
    case 'logSigmoid':
      return opened(definition, inputs);
    default:
      return undefined;
  }
}
