import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { activeDeviceBackend, activeTensorflowBackend } from '../backends';
import { isUserKernel } from '../backends/user-kernels';

/** A number as its nearest float32, and the rest. */
type Pair = [nearest: tf.Tensor, rest: tf.Tensor];

/** a + b, and exactly what rounding it lost (Knuth's two-sum). */
function twoSum(a: tf.Tensor, b: tf.Tensor): Pair {
  const sum = tf.add(a, b);
  const fromB = tf.sub(sum, a);
  return [sum, tf.add(tf.sub(a, tf.sub(sum, fromB)), tf.sub(b, fromB))];
}

/** The rest goes back into the sum every time, so that it stays small, and its own rounding too. */
function plus([nearest, rest]: Pair, term: tf.Tensor): Pair {
  const [sum, lost] = twoSum(nearest, term);
  const small = tf.add(rest, lost);
  const total = tf.add(sum, small);
  return [total, tf.sub(small, tf.sub(total, sum))];
}

/**
 * Adds lists of tensors entry by entry, on the active backend, in pairs of floats. An addition is
 * off by about 2⁻⁴⁷ of the sum, so the results are as good as rounded once.
 */
export class RunningSums {
  private pairs: Pair[] = [];

  /** New tensors. */
  results(): tf.Tensor[] {
    return this.pairs.map(([nearest]) => tf.clone(nearest));
  }

  /** Adds `terms`, which the caller gives up. */
  take(terms: tf.Tensor[]): void {
    const before = this.pairs;
    this.pairs = terms.map((term, i): Pair => {
      const pair = tf.tidy(() => (before[i] ? plus(before[i], term) : [term, tf.scalar(0)]));
      return [tf.keep(pair[0]), tf.keep(pair[1])];
    });
    if (before.length > 0) tf.dispose([before, terms]);
  }

  dispose(): void {
    tf.dispose(this.pairs.splice(0));
  }
}

const checked = new WeakSet<tf.KernelBackend>();

/** Refuses a backend that stores or adds floats in fewer bits, as WebGL or a user's kernel may. */
export function checkAddsInFloat32(): void {
  const replaced = [tf.Add, tf.Sub].filter(isUserKernel);
  const trusted = activeDeviceBackend() ?? activeTensorflowBackend() ?? checked.has(tf.backend());
  if (trusted && replaced.length === 0) return;
  const small = 2 ** -30 * (1 + 2 ** -23);
  const kept = tf.tidy(() => {
    const sums = new RunningSums();
    for (const term of [1, small, -1]) sums.take([tf.tensor1d([term])]);
    const [sum] = sums.results();
    sums.dispose();
    return sum.dataSync()[0];
  });
  if (kept !== small) {
    const remedy =
      replaced.length > 0
        ? `Restore TensorFlow.js's own kernel for ${replaced.join(' and ')}`
        : "Call tf.setBackend('native')";
    throw new ConfigurationError(
      `The '${tf.getBackend()}' backend does not add in full float32, so a record could move the sum past its bound. ${remedy} first.`,
    );
  }
  checked.add(tf.backend());
}
