import { addon } from './addon';
import { type Key, wordsOf } from './key';

/** Part of the stream's definition, since each page has a nonce of its own. */
const PAGE_WORDS = 1024;

/** Draws from a key one value at a time, for callers that cannot know how many they need. */
export class RandomStream {
  readonly #words = new Uint32Array(PAGE_WORDS);
  #key: Key;
  #page = 0;
  #used = PAGE_WORDS;

  constructor(key: Key) {
    this.#key = key;
  }

  /** Becomes the stream of another key, which saves allocating a page at every step. */
  restart(key: Key): this {
    this.#key = key;
    this.#page = 0;
    this.#used = PAGE_WORDS;
    return this;
  }

  /** Uniform on the integers in [0, 2³²). */
  word(): number {
    if (this.#used === PAGE_WORDS) {
      addon().fillWords(wordsOf(this.#key), this.#page++, this.#words);
      this.#used = 0;
    }
    return this.#words[this.#used++];
  }

  /** Uniform on the multiples of 2⁻⁵³ in [0, 1). */
  uniform(): number {
    return ((this.word() >>> 11) * 2 ** 32 + this.word()) * 2 ** -53;
  }

  /** Exactly uniform on the integers in [0, bound), for 1 ≤ bound ≤ 2³². */
  below(bound: number): number {
    for (;;) {
      const word = this.word();
      const runStart = Math.floor(word / bound) * bound;
      // The last, incomplete run of `bound` words would favour small values.
      if (runStart + bound <= 2 ** 32) return word - runStart;
    }
  }
}
