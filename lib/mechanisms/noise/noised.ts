import type * as tf from '@tensorflow/tfjs';
import type { Blocks } from './blocks';

/** A clipped sum with its noise added. */
export type NoisedSum = {
  /** One tensor a variable. The caller owns them. */
  readonly grads: tf.NamedTensorMap;
  /** The standard deviation of the noise in each value; the largest, if groups differ. */
  readonly stddev: number;
  /** The same, variable by variable. */
  readonly stddevs: Readonly<Record<string, number>>;
};

/** One step's release. It is private, and may be used in any way. */
export type Noised = NoisedSum & {
  /** Present if the clipper made second moments. */
  readonly secondMoments?: NoisedSum;
};

const releases = new WeakMap<object, Noised>();

/**
 * The release that `grads` is the gradient map of, if any. `applyGradients` receives only that
 * map, so this is how an optimizer learns the noise scale and the second moments.
 */
export function releaseOf(grads: object): Noised | undefined {
  return releases.get(grads);
}

/** Puts names to the noised tensors of each stream. `stddevs` has one value a block. */
export function release({ streams }: Blocks, tensors: tf.Tensor[][], stddevs: number[]): Noised {
  const [gradients, secondMoments] = streams.map((entries, stream): NoisedSum => {
    const grads: tf.NamedTensorMap = {};
    const byName: Record<string, number> = {};
    let stddev = 0;
    entries.forEach(({ name, block }, position) => {
      grads[name] = tensors[stream][position];
      byName[name] = stddevs[block];
      stddev = Math.max(stddev, stddevs[block]);
    });
    return { grads, stddev, stddevs: byName };
  });
  const noised = secondMoments ? { ...gradients, secondMoments } : gradients;
  releases.set(noised.grads, noised);
  return noised;
}
