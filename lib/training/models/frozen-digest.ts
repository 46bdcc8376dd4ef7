import { createHash } from 'node:crypto';
import type * as tf from '@tensorflow/tfjs';
import { turn } from '../../base/turns';
import type { TrainableModel } from './model';

/** Timers get a turn after this many. */
const VALUES_AT_ONCE = 2 ** 22;

/**
 * By the id of the data, which an assignment changes. Each run has its own `TrainableModel`, and so
 * its own digests: between two runs a weight may be trained, which need not change that id.
 */
const known = new WeakMap<TrainableModel, WeakMap<object, string>>();

/** The SHA-256 of a frozen weight's values. It is computed once a run, unless the weight is assigned. */
export async function frozenDigest(
  model: TrainableModel,
  weight: tf.Variable,
  signal?: AbortSignal,
): Promise<string> {
  const digests = known.get(model) ?? new WeakMap<object, string>();
  known.set(model, digests);
  const { dataId } = weight;
  if (!digests.has(dataId)) {
    const [hash, values] = [createHash('sha256'), weight.dataSync()];
    for (let start = 0; start < values.length; start += VALUES_AT_ONCE) {
      hash.update(values.subarray(start, start + VALUES_AT_ONCE));
      await turn(signal);
    }
    digests.set(dataId, hash.digest('hex'));
  }
  return digests.get(dataId)!;
}
