import { types } from 'node:util';
import { ConfigurationError, checkInteger, describe } from '../../base/errors';

export const MAX_RECORDS = 2 ** 31 - 1;

export function checkList(name: string, list: unknown): ArrayLike<number> {
  if (Array.isArray(list) || types.isTypedArray(list)) return list as ArrayLike<number>;
  throw new ConfigurationError(
    `${name} must be an array or a typed array, got ${describe(list)}. For a tensor, pass its dataSync().`,
  );
}

/** A copy of a list of dataset indices, each of which must be below `size`. */
export function checkIndices(name: string, given: unknown, size = MAX_RECORDS): Int32Array {
  const list = checkList(name, given);
  const indices = new Int32Array(list.length);
  for (let i = 0; i < list.length; i++) {
    const index = list[i];
    if (!Number.isInteger(index) || index < 0 || index >= size) {
      checkInteger(`${name}[${i}]`, index, { min: 0, below: size });
    }
    indices[i] = index;
  }
  return indices;
}

/** `indices` in ascending order, if none is repeated. */
export function sortDistinct(name: string, indices: Int32Array): Int32Array {
  const sorted = indices.toSorted();
  const repeated = sorted.find((index, i) => index === sorted[i - 1]);
  if (repeated === undefined) return sorted;
  throw new ConfigurationError(`Index ${repeated} appears more than once in ${name}.`);
}

/** The place of `index` in an ascending list, or −1. */
export function placeOf(sorted: Int32Array, index: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < index) low = middle + 1;
    else high = middle;
  }
  return sorted[low] === index ? low : -1;
}
