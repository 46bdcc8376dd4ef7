/** Gradients that a trace uses where TensorFlow.js's own are broken or missing. */
import * as tf from '@tensorflow/tfjs';

type Gradient = (dys: tf.Tensor[]) => Record<string, () => tf.Tensor>;

/** An operation on the engine's tape. */
export interface TapeNode {
  kernelName: string;
  inputs: tf.NamedTensorMap;
  outputs: tf.Tensor[];
  saved: tf.Tensor[];
  gradient?: Gradient;
}

const isDiscrete = ({ dtype }: tf.Tensor): boolean => dtype === 'bool' || dtype === 'int32';

/** TensorFlow.js forgets to sum over the axes along which a matrix was broadcast. */
function sumToShape(gradient: tf.Tensor, shape: number[]): tf.Tensor {
  if (tf.util.arraysEqual(gradient.shape, shape)) return gradient;
  return tf.reshape(
    tf.sum(gradient, tf.backend_util.getReductionAxes(shape, gradient.shape)),
    shape,
  );
}

export function gradientOf(node: TapeNode): Gradient | undefined {
  const { kernelName, inputs, outputs, gradient: own } = node;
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
