/** Gradients that a trace uses where TensorFlow.js's own are broken, missing or slow. */
import * as tf from '@tensorflow/tfjs';
import type { Gradient, TapeNode } from '../backends/tape';
import { tileGradient } from '../backends/tile-gradient';
import { callFused } from '../fused/call';

const isDiscrete = ({ dtype }: tf.Tensor): boolean => dtype === 'bool' || dtype === 'int32';

/** TensorFlow.js forgets to sum over the axes along which a matrix was broadcast. */
function sumToShape(gradient: tf.Tensor, shape: number[]): tf.Tensor {
  if (tf.util.arraysEqual(gradient.shape, shape)) return gradient;
  return tf.reshape(
    tf.sum(gradient, tf.backend_util.getReductionAxes(shape, gradient.shape)),
    shape,
  );
}

const stockSoftmax = tf.getGradient(tf.Softmax);

function softmaxGradient({ kernelName, saved }: TapeNode): Gradient | undefined {
  if (kernelName !== tf.Softmax || tf.getGradient(tf.Softmax) !== stockSoftmax) return undefined;
  return ([dy]) => ({ logits: () => callFused({ fn: 'softmaxGrad' }, saved[0], dy) });
}

/** TensorFlow.js cannot go back through a split or an unstack with one part, as in an RNN of one step. */
function solePartGradient({ kernelName, inputs, outputs }: TapeNode): Gradient | undefined {
  if (outputs.length !== 1 || (kernelName !== 'Unpack' && kernelName !== 'SplitV'))
    return undefined;
  const [[name, whole]] = Object.entries(inputs);
  return (dys) => ({ [name]: () => tf.reshape([dys].flat()[0], whole.shape) });
}

export function gradientOf(node: TapeNode): Gradient | undefined {
  const { kernelName, inputs, outputs } = node;
  const own =
    tileGradient(node) ?? softmaxGradient(node) ?? solePartGradient(node) ?? node.gradient;
  // A comparison or an index is flat wherever it is smooth, but most have no gradient, or one of the
  // wrong type.
  if (!own && !outputs.every(isDiscrete)) return undefined;
  return (dys) => {
    const byInput = { ...own?.(dys) };
    for (const [name, input] of Object.entries(inputs)) {
      const given = byInput[name];
      if (!input) continue;
      if (!own || (isDiscrete(input) && (!given || name === 'indices'))) {
        byInput[name] = () => tf.zeros(input.shape);
      } else if (kernelName === 'BatchMatMul') {
        byInput[name] = () => sumToShape(given(), input.shape);
      }
    }
    return byInput;
  };
}
