/**
 * The gradient of tf.tile as one sum. TensorFlow.js's takes a slice for each repeat, which comes to
 * hundreds for a layer normalisation and is then nearly all of a transformer's step. The registry of
 * gradients serves every backend, so ours is never put there: it is given to single nodes of a tape.
 */
import * as tf from '@tensorflow/tfjs';
import type { Gradient, TapeNode, TapeState } from './tape';

/**
 * TensorFlow.js does not export its gradient, and a user may have registered another before we were
 * imported, so it is known by its error message.
 */
function isBuiltIn(config: tf.GradConfig | undefined): boolean {
  return String(config?.gradFunc).includes('Gradient for tile operation is not implemented');
}

/** Ours, if this node tiles and would get TensorFlow.js's own gradient. */
export function tileGradient({ kernelName, inputs, outputs }: TapeNode): Gradient | undefined {
  if (kernelName !== tf.Tile || !isBuiltIn(tf.getGradient(tf.Tile))) return undefined;
  const { shape } = inputs.x;
  const spaced = shape.flatMap((length, axis) => [outputs[0].shape[axis] / length || 0, length]);
  const repeats = shape.map((_, axis) => 2 * axis);
  return ([dy]) => ({ x: () => tf.sum(tf.reshape(dy, spaced), repeats) });
}

/**
 * For our Tile kernel to call. The engine makes a call's node only after the kernel has returned, so
 * this waits for that one node on the tape of the gradient in progress.
 */
export function useTileGradient(): void {
  const {
    activeTape: tape,
    gradientDepth,
    kernelDepth,
  } = tf.engine().state as unknown as TapeState;
  // What runs inside another kernel is not taped.
  if (!tape || gradientDepth === 0 || kernelDepth > 1) return;
  tape.push = (node) => {
    if (node.kernelName === tf.Tile) {
      Reflect.deleteProperty(tape, 'push');
      node.gradient = tileGradient(node) ?? node.gradient;
    }
    return Array.prototype.push.call(tape, node);
  };
}
