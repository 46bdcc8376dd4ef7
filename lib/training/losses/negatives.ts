// Draws items from a public distribution, in tensor operations, at a cost that does not grow with it.
import * as tf from '@tensorflow/tfjs';
import { keyOrSecret } from '../../base/random';
import { secureDraws } from '../../tfjs/backends';
import { activeRecorder } from '../../tfjs/tracing/trace';

/** Walker's alias table: a slot is chosen evenly, and gives its own item or else its alias. */
export interface AliasTable {
  readonly ownShare: Float32Array;
  readonly alias: Int32Array;
  readonly logProbability: Float32Array;
}

/** By Vose's method, for weights above 0 with any sum. */
export function aliasTable(weights: Float64Array): AliasTable {
  const largest = weights.reduce((a, b) => Math.max(a, b));
  const total = weights.reduce((sum, weight) => sum + weight / largest, 0);
  const left = weights.map((weight) => (weight / largest / total) * weights.length);
  const ownShare = new Float32Array(weights.length).fill(1);
  const alias = new Int32Array(weights.length).map((_, item) => item);
  const [short, tall]: number[][] = [[], []];
  left.forEach((share, item) => (share < 1 ? short : tall).push(item));
  while (short.length > 0 && tall.length > 0) {
    const [slot, donor] = [short.pop()!, tall.pop()!];
    [ownShare[slot], alias[slot]] = [left[slot], donor];
    left[donor] -= 1 - left[slot];
    (left[donor] < 1 ? short : tall).push(donor);
  }
  const logTotal = Math.log(largest) + Math.log(total);
  return {
    ownShare,
    alias,
    logProbability: Float32Array.from(weights, (weight) => Math.log(weight) - logTotal),
  };
}

/** In a trace these are an example's own draws, as dropout's are. */
function uniforms(shape: number[]): tf.Tensor {
  return (
    activeRecorder()?.draw('uniform', shape) ?? secureDraws().uniform(keyOrSecret(undefined), shape)
  );
}

/** Half of the 30 bits that choose a slot. One float has too few to choose evenly among many. */
const HALF = 2 ** 15;

/** `count` independent items, and the logarithm of each one's probability. Without a table, all are as likely. */
export function drawItems(
  count: number,
  items: number,
  table?: AliasTable,
): { ids: tf.Tensor; logProbabilities: tf.Tensor } {
  const int = (value: number): tf.Tensor => tf.scalar(value, 'int32');
  const bits = (): tf.Tensor => uniforms([count]).mul(HALF).floor().toInt();
  const slots = bits().mul(int(HALF)).add(bits()).mod(int(items));
  if (!table) return { ids: slots, logProbabilities: tf.fill([count], -Math.log(items)) };
  const isOwn = uniforms([count]).less(tf.tensor1d(table.ownShare).gather(slots));
  const ids = tf.where(isOwn, slots, tf.tensor1d(table.alias, 'int32').gather(slots));
  return { ids, logProbabilities: tf.tensor1d(table.logProbability).gather(ids) };
}
