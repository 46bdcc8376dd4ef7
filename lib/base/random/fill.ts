import { addon } from './addon';
import { type Key, wordsOf } from './key';

// Value i depends on the key and on i alone. A second fill from one key repeats the first, so
// derive a key for each.

/** Fills `out` with multiples of 2⁻²⁴ that are uniform on [0, 1), and returns it. */
export function fillUniform<T extends Float32Array>(key: Key, out: T): T {
  addon().fillUniform(wordsOf(key), out);
  return out;
}

/** Fills `out` with `scale` times standard Gaussians, whose tails reach 11.6, and returns it. */
export function fillGaussian<T extends Float32Array>(key: Key, out: T, scale = 1): T {
  addon().fillGaussian(wordsOf(key), out, scale);
  return out;
}

/** The values in one block of ChaCha20, which is where a stream can be entered. */
const BLOCK = 16;

/** Fills `out` with what `fillGaussian` gives from position `first` on, and draws no earlier block. */
export function fillGaussianFrom(key: Key, first: number, out: Float32Array, scale: number): void {
  const skipped = first % BLOCK;
  const head = Math.min(out.length, BLOCK - skipped);
  const block = new Float32Array(BLOCK);
  addon().fillGaussian(wordsOf(key), block, scale, first - skipped);
  out.set(block.subarray(skipped, skipped + head));
  if (head < out.length)
    addon().fillGaussian(wordsOf(key), out.subarray(head), scale, first + head);
}
