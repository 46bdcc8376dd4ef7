import { drawsFor } from '../../tfjs/backends';
import type { DrawSettings } from '../../tfjs/backends';
import type { Key, RandomStream } from '../../base/random';
import { bernoulliSubset, uniformSubset } from './subsets';

/** A step's Poisson batch, drawn on the device if that can, and cut to a uniform subset of `cap`. */
export function poissonBatch(
  settings: DrawSettings,
  random: RandomStream,
  key: Key,
  size: number,
  rate: number,
  cap: number = size,
): Int32Array {
  random.restart(key);
  const onDevice = rate > 0 && rate < 1 ? drawsFor(settings).subset?.(key, size, rate) : undefined;
  const batch = onDevice ?? bernoulliSubset(random, size, rate);
  if (batch.length <= cap) return batch;
  // The cut must not reuse the words that chose the members: one uniform for each, and one more.
  if (onDevice) for (let gap = 0; gap <= batch.length; gap++) random.uniform();
  return uniformSubset(random, batch, cap);
}
