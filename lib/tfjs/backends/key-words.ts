import { exportKey } from '../../base/random';
import type { Key } from '../../base/random';

/** A key's eight words, for a device that draws from it. */
export function keyWords(key: Key): Uint32Array {
  const words = new Uint32Array(8);
  Buffer.from(words.buffer).write(exportKey(key).hex, 'hex');
  return words;
}
