import { copyKeyWords } from '../../base/random';
import type { Key } from '../../base/random';

/** A key's eight words, for a device that draws from it. */
export function keyWords(key: Key): Uint32Array {
  const words = new Uint32Array(8);
  copyKeyWords(key, words);
  return words;
}
