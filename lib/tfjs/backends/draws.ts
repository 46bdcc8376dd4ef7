/** Where random tensors and batches are drawn. */
import * as tf from '@tensorflow/tfjs';
import { checkChoice } from '../../base/errors';
import { fillGaussian, fillUniform } from '../../base/random';
import type { Draws } from './device-backend';
import { filledTensor } from './native/backend';
import { tensorflowDraws } from './tensorflow/draws';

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
