/** Where random tensors and batches are drawn. */
import * as tf from '@tensorflow/tfjs';
import { checkChoice } from '../../base/errors';
import type { Shape } from '../../compiler/graph/node';
import { fillGaussian, fillUniform } from '../../base/random';
import type { Key } from '../../base/random';
import { filledTensor } from './native/backend';
import { tensorflowDraws } from './tensorflow/draws';

export interface Draws {
  /** Standard Gaussians times `scale`. */
  gaussian(key: Key, shape: Shape, scale: number): tf.Tensor;
  uniform(key: Key, shape: Shape): tf.Tensor;
  /** Each of 0 … size − 1 with probability 0 < `rate` < 1, ascending. Without it the host draws. */
  subset?(key: Key, size: number, rate: number): Int32Array;
}

const onHost: Draws = {
  gaussian: (key, shape, scale) =>
    filledTensor(shape, (values) => fillGaussian(key, values, scale)),
  uniform: (key, shape) => filledTensor(shape, (values) => fillUniform(key, values)),
};

/** A backend has draws of its own only if they are the host's values for the same key. */
export function secureDraws(): Draws {
  return (tf.backend() as { draws?: Draws }).draws ?? onHost;
}

export interface DrawOptions {
  /** On the tensorflow backend, draws with TensorFlow's generator, which is not cryptographic. */
  unsafeDeviceDraws?: boolean;
}

/** Part of a saved state's settings, since the other generator would not replay the same values. */
export type DrawSettings = { readonly generator?: 'tensorflow' };

export function checkDrawOptions({ unsafeDeviceDraws = false }: DrawOptions): DrawSettings {
  if (!checkChoice('unsafeDeviceDraws', unsafeDeviceDraws, [true, false])) return {};
  tensorflowDraws(); // refuses any other backend
  return { generator: 'tensorflow' };
}

export function drawsFor({ generator }: DrawSettings): Draws {
  return generator ? tensorflowDraws() : secureDraws();
}
