import { lazyAddon } from '../addon';

interface RandomAddon {
  derive(key: Uint32Array, domain: number, label: number, child: Uint32Array): void;
  fillWords(key: Uint32Array, page: number, out: Uint32Array): void;
  fillUniform(key: Uint32Array, out: Float32Array): void;
  fillGaussian(key: Uint32Array, out: Float32Array, scale: number, start?: number): void;
  boxMuller(words: Uint32Array, moreBits: Uint32Array, out: Float32Array): void;
}

export const addon = lazyAddon<RandomAddon>('random');
