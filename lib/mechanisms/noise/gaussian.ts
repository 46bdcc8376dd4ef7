import * as tf from '@tensorflow/tfjs';
import { checkDrawOptions, type DrawOptions, type DrawSettings } from '../../tfjs/backends';
import type { Clipped } from '../clipping/clipped';
import { openState } from '../saved-state';
import { checkNumber, checkOptions } from '../../base/errors';
import {
  exportKey,
  fillGaussianFrom,
  indexKey,
  type Key,
  keyOrSecret,
  purposeKey,
} from '../../base/random';
import { allocate, checkAllocation, type NoiseAllocation, roundUp } from './allocation';
import { blocksOf } from './blocks';
import { gaussianTensor } from './gaussian-tensor';
import { type Noise, type NoiseSettings, type NoiseState, refuseDisposed } from './noise';
import { type Noised, release } from './noised';
import { type Share, sumShared } from './share';

export interface GaussianNoiseOptions extends DrawOptions {
  /** The noise's standard deviation over the clipper's bound. */
  noiseMultiplier: number;
  /** The default is 'isotropic', or 'proportional' with second moments. */
  allocation?: NoiseAllocation;
  /** Draws the noise. The default is a fresh secret key. */
  key?: Key;
}

/** Independent Gaussian noise at every step, scaled to the bound that the clipper states. */
export function gaussianNoise(options: GaussianNoiseOptions): Noise {
  return sharedGaussianNoise(options);
}

/** With a share, `add` takes this process's part of a sum, and releases the whole. */
export function sharedGaussianNoise(options: GaussianNoiseOptions, share?: Share): Noise {
  checkOptions('gaussianNoise', options, [
    'noiseMultiplier',
    'allocation',
    'key',
    'unsafeDeviceDraws',
  ]);
  return new IndependentNoise(
    checkNumber('noiseMultiplier', options.noiseMultiplier, { min: 0 }),
    checkAllocation(options.allocation),
    keyOrSecret(options.key),
    share,
    checkDrawOptions(options),
  );
}

const PURPOSE = 'independent noise';

class IndependentNoise implements Noise {
  readonly #noiseMultiplier: number;
  readonly #allocation?: NoiseAllocation;
  readonly #draws: DrawSettings;
  readonly #share?: Share;
  #key: Key;
  #noiseKey: Key;
  #position = 0;
  #disposed = false;

  constructor(
    noiseMultiplier: number,
    allocation: NoiseAllocation | undefined,
    key: Key,
    share: Share | undefined,
    draws: DrawSettings,
  ) {
    this.#draws = draws;
    this.#share = share;
    this.#noiseMultiplier = noiseMultiplier;
    this.#allocation = allocation;
    this.#key = key;
    this.#noiseKey = purposeKey(key, PURPOSE);
  }

  get position(): number {
    return this.#position;
  }

  get #settings(): NoiseSettings {
    const allocation = this.#allocation ?? 'default';
    return { kind: 'gaussian', noiseMultiplier: this.#noiseMultiplier, allocation, ...this.#draws };
  }

  add(clipped: Clipped): Noised {
    if (this.#disposed) refuseDisposed();
    const sum = blocksOf(clipped);
    const stddevs = allocate(this.#noiseMultiplier, sum, this.#allocation).map(roundUp);
    const stepKey = indexKey(this.#noiseKey, this.#position++);
    if (this.#share) {
      const sums = sumShared(this.#share, sum, (noise, pieces) => {
        for (const { index, block, first, at, length } of pieces) {
          const values = noise.subarray(at, at + length);
          fillGaussianFrom(indexKey(stepKey, index), first, values, stddevs[block]);
        }
      });
      return release(sum, sums, stddevs);
    }
    // By position, because TensorFlow.js renames the variables of a model that is built again.
    let drawn = 0;
    const tensors = tf.tidy(() =>
      sum.streams.map((entries) =>
        entries.map(({ tensor, block }) => {
          const noise = gaussianTensor(
            this.#draws,
            indexKey(stepKey, drawn++),
            tensor.shape,
            stddevs[block],
          );
          const noised = tf.add(tensor, noise);
          noise.dispose();
          return noised;
        }),
      ),
    );
    return release(sum, tensors, stddevs);
  }

  state(): NoiseState {
    if (this.#disposed) refuseDisposed();
    const key = exportKey(this.#key);
    return { version: 1, settings: this.#settings, key, position: this.#position };
  }

  restore(state: NoiseState): void {
    if (this.#disposed) refuseDisposed();
    this.#key = openState('noise', state, this.#settings, Infinity);
    this.#noiseKey = purposeKey(this.#key, PURPOSE);
    this.#position = state.position;
  }

  dispose(): void {
    this.#disposed = true;
  }
}
