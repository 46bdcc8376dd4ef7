import type { Key } from '../../../base/random';
import { keyWords } from '../key-words';
import { cuda, withMemory } from '../../../compiler/devices/cuda';

/**
 * The host's Bernoulli subset, with all its gaps drawn at once. The first try has `room` for
 * members; a larger subset is drawn again from the same words, so the room biases nothing.
 */
export function drawSubset(
  key: Key,
  size: number,
  rate: number,
  room: number = Math.ceil(size * rate + 8 * Math.sqrt(size * rate)) + 16,
): Int32Array {
  const members = new Int32Array(Math.min(room, size));
  withMemory(() => cuda().drawSubset(keyWords(key), size, Math.log1p(-rate), members));
  const end = members.indexOf(size);
  if (end >= 0) return members.slice(0, end);
  return members.length === size ? members : drawSubset(key, size, rate, 2 * room);
}
