import * as tf from '@tensorflow/tfjs';

/**
 * The same gradient as TensorFlow.js's, in one sum. Its own takes a slice for each repeat, which comes
 * to hundreds for a layer normalisation and is then nearly all of a transformer's step.
 */
export const tileGradient: tf.GradConfig = {
  kernelName: tf.Tile,
  inputsToSave: ['x'],
  gradFunc(dy, [x], attrs) {
    const { reps } = attrs as unknown as tf.TileAttrs;
    const spaced = x.shape.flatMap((length, axis) => [reps[axis], length]);
    const repeats = x.shape.map((_, axis) => 2 * axis);
    return { x: () => tf.sum(tf.reshape(dy as tf.Tensor, spaced), repeats) };
  },
};
