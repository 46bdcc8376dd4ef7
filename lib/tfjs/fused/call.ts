import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { input } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import type { TapeState } from '../backends/tape';
import { interpreter } from '../interpreter/interpreter';
import { FUSED_KERNEL, fusedNode } from '../lowering/fused';
import type { FusedCall } from '../lowering/fused';

const tape = (): TapeState => tf.engine().state as unknown as TapeState;

/** Importing our backends to ask them would put the addons in the bundle for browsers. */
const isOurBackend = (): boolean => 'programDevice' in tf.backend();

/** Whether a gradient is being taken of what runs now. */
export const isTaped = (): boolean => tape().gradientDepth > 0 && tape().kernelDepth === 0;

/**
 * Runs a fused operation: as one kernel on our backends, and elsewhere as its decomposition. A tape
 * sees the decomposition too, so that a gradient can itself be differentiated.
 */
export function callFused(call: FusedCall, ...tensors: tf.Tensor[]): tf.Tensor {
  const inputs = tensors.map(input);
  let result: Node;
  try {
    result = fusedNode(inputs, call);
  } catch (cause) {
    const given = tensors.map(({ dtype, shape }) => `${dtype}[${shape.join(', ')}]`).join(', ');
    throw new ConfigurationError(`${call.fn} cannot take ${given}. ${(cause as Error).message}`);
  }
  if (!isOurBackend() || isTaped()) return interpreter(inputs, [result], 'throw')(tensors)[0];
  const named = { ...tensors } as unknown as tf.NamedTensorMap;
  return tf.engine().runKernel(FUSED_KERNEL, named, call as unknown as tf.NamedAttrMap);
}

/**
 * Gives `forward` a gradient of its own by each of `inputs`. `backward` gets what `forward` kept.
 * Under two tapes `forward` is left to them, since the outer would take what is kept for constants.
 */
export function withGradient(
  inputs: tf.Tensor[],
  forward: () => [result: tf.Tensor, ...kept: tf.Tensor[]],
  backward: (dy: tf.Tensor, kept: tf.Tensor[]) => tf.Tensor[],
): tf.Tensor {
  if (tape().gradientDepth > 1) return tf.tidy(() => forward()[0]);
  return tf.customGrad((...args) => {
    const [value, ...kept] = forward();
    (args.at(-1) as tf.GradSaveFunc)(kept);
    return { value, gradFunc: (dy, saved) => backward(dy, saved) };
  })(...inputs);
}
