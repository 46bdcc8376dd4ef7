import { createHash, createHmac, randomBytes } from 'node:crypto';
import { inspect } from 'node:util';
import { checkInteger, ConfigurationError, describe, FormatError } from '../errors';
import { addon } from './addon';

/**
 * Each way to derive a key has its own ChaCha20 nonce prefix, so no label that a user can write
 * gives a key that another way gives. Checkpoints replay these streams: never renumber them.
 */
const Domain = { split: 16, number: 17, text: 18, purpose: 19, index: 20 } as const;

const MAX_SPLIT = 2 ** 20;

/** For this folder alone. */
export let wordsOf: (key: Key) => Uint32Array;

/** 256 bits from which random streams are derived. Printing or serialising it shows none of them. */
export class Key {
  readonly #words: Uint32Array;

  static {
    wordsOf = (key) => key.#words;
  }

  constructor(
    words: Uint32Array,
    /** Whether it descends from `key(seed)`, so that anyone with the seed can repeat its draws. */
    readonly seeded: boolean,
  ) {
    this.#words = words;
    Object.freeze(this);
  }

  /** Gives '[secret key]' or '[seeded key]'. */
  toString(): string {
    return this.seeded ? '[seeded key]' : '[secret key]';
  }

  /** The same placeholder as `toString`, so that a key cannot leak through a log. */
  toJSON(): string {
    return this.toString();
  }

  [inspect.custom](): string {
    return this.toString();
  }
}

function fromBytes(bytes: Uint8Array, seeded: boolean): Key {
  return new Key(new Uint32Array(Uint8Array.from(bytes).buffer), seeded);
}

/**
 * A fresh secret key or, given a seed, a repeatable one. A seeded key is for tests and
 * experiments: whoever guesses the seed can subtract the noise.
 */
export function key(seed?: number | string): Key {
  if (seed === undefined) return fromBytes(randomBytes(32), false);
  if (typeof seed !== 'string' && !Number.isSafeInteger(seed)) {
    throw new ConfigurationError(
      `A seed must be a safe integer or a string, got ${describe(seed)}. Leave it out for a secret key.`,
    );
  }
  const digest = createHash('sha256').update(`hushgrad seed ${typeof seed} ${seed}`, 'utf16le');
  return fromBytes(digest.digest(), true);
}

/** Returns `value` if it is a key. The message leaves the value out, as it may be a secret. */
export function checkKey(value: unknown): Key {
  if (value instanceof Key) return value;
  throw new ConfigurationError(
    `key must come from key(), split() or foldIn(), got a value of type ${value === null ? 'null' : typeof value}. For a repeatable run write key: key(42).`,
  );
}

/** The meaning of every `key` option: the key that was given, or else a fresh secret one. */
export function keyOrSecret(value: unknown): Key {
  return value === undefined ? key() : checkKey(value);
}

/** Keys are cut from one buffer, since a buffer for each would cost more than deriving it does. */
let spare = new ArrayBuffer(0);
let used = 0;

function derive(parent: Key, domain: number, label: number): Key {
  if (used === spare.byteLength) [spare, used] = [new ArrayBuffer(2048), 0];
  const words = new Uint32Array(spare, used, 8);
  used += 32;
  addon().derive(wordsOf(parent), domain, label, words);
  return new Key(words, parent.seeded);
}

function deriveFromText(parent: Key, domain: number, text: string): Key {
  // UTF-16, because UTF-8 would give all unpaired surrogates one encoding.
  const mac = createHmac('sha256', wordsOf(derive(parent, domain, 0))).update(text, 'utf16le');
  return fromBytes(mac.digest(), parent.seeded);
}

/** `count` keys, 2 by default, that are independent of each other and of the draws of `parent`. */
export function split(parent: Key, count = 2): Key[] {
  checkKey(parent);
  checkInteger('The number of keys', count, { min: 0, max: MAX_SPLIT }, 'For more, use foldIn.');
  return Array.from({ length: count }, (_, index) => derive(parent, Domain.split, index));
}

/** The key for `label`. Different labels give independent keys. */
export function foldIn(parent: Key, label: number | string): Key {
  checkKey(parent);
  if (typeof label === 'string') return deriveFromText(parent, Domain.text, label);
  checkInteger('A label', label, { min: 0 }, 'A string will also do.');
  return derive(parent, Domain.number, label);
}

/** The library's own key for one purpose, such as 'noise' or 'dropout'. Derive it once, at set-up. */
export function purposeKey(parent: Key, purpose: string): Key {
  return deriveFromText(parent, Domain.purpose, purpose);
}

/** The library's own key for a step or a position. It is cheap enough to derive at every step. */
export function indexKey(parent: Key, index: number): Key {
  return derive(parent, Domain.index, index);
}

/** Copies a key's eight words into `out`, from `at` on, for a device that draws from it. */
export function copyKeyWords(key: Key, out: Int32Array | Uint32Array, at = 0): void {
  out.set(wordsOf(key), at);
}

/** A key as plain JSON, for checkpoints. It is as sensitive as the training data. */
export type ExportedKey = { readonly hex: string; readonly seeded: boolean };

export function exportKey(key: Key): ExportedKey {
  return { hex: Buffer.from(wordsOf(key).slice().buffer).toString('hex'), seeded: key.seeded };
}

export function importKey(exported: unknown): Key {
  const { hex, seeded } = (exported ?? {}) as Partial<ExportedKey>;
  if (typeof hex !== 'string' || !/^[0-9a-f]{64}$/.test(hex) || typeof seeded !== 'boolean') {
    throw new FormatError('The stored key is damaged: it needs 64 hexadecimal digits and a flag.');
  }
  return fromBytes(Buffer.from(hex, 'hex'), seeded);
}
