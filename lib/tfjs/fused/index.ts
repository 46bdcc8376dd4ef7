/** The heavy routines of a transformer, with gradients of their own. They work on every backend. */
import type * as tf from '@tensorflow/tfjs';
import type { Normalization } from '../../compiler/graph/fused';
import { callFused, withGradient } from './call';

export { attention } from './attention';
export { crossEntropy, projectedCrossEntropy } from './cross-entropy';

/** Layer or RMS normalisation over the last axis, with no gain or offset. */
export function normalize(x: tf.Tensor, { epsilon, centred }: Normalization): tf.Tensor {
  return withGradient(
    [x],
    () => [callFused({ fn: 'normalize', epsilon, centred }, x), x],
    (dy, kept) => [callFused({ fn: 'normalizeGrad', epsilon, centred }, ...kept, dy)],
  );
}

/** With `approximate`, the form with tanh that GPT-2 uses. */
export function gelu(
  x: tf.Tensor,
  { approximate = false }: { approximate?: boolean } = {},
): tf.Tensor {
  return withGradient(
    [x],
    () => [callFused({ fn: 'gelu', approximate }, x), x],
    (dy, kept) => [callFused({ fn: 'geluGrad', approximate }, ...kept, dy)],
  );
}
