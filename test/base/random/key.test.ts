import { createHash } from 'node:crypto';
import { inspect } from 'node:util';
import { serialize } from 'node:v8';
import fc from 'fast-check';
import { ConfigurationError, FormatError } from '../../../lib/base/errors';
import {
  exportKey,
  fillGaussian,
  fillUniform,
  foldIn,
  importKey,
  indexKey,
  type Key,
  key,
  keyOrSecret,
  purposeKey,
  RandomStream,
  split,
} from '../../../lib/base/random';
import pinned from './fixtures/streams-v1.json';

const hex = (of: Key) => exportKey(of).hex;

test('a key is fresh and secret unless it is given a seed', () => {
  expect(hex(key())).not.toBe(hex(key()));
  expect(hex(keyOrSecret(undefined))).not.toBe(hex(keyOrSecret(undefined)));
  expect(hex(key(0))).toBe(hex(key(0)));
  expect([key().seeded, key(0).seeded, key('').seeded]).toEqual([false, true, true]);
});

test.each([key(), key(1)])('keys derived from %s inherit whether it was seeded', (parent) => {
  const children = [
    ...split(parent),
    foldIn(parent, 1),
    foldIn(parent, 'a'),
    purposeKey(parent, 'a'),
    indexKey(parent, 1),
    importKey(exportKey(parent)),
  ];
  for (const child of children) expect(child.seeded).toBe(parent.seeded);
});

test('printing or serialising a key shows nothing that depends on its bits', () => {
  const views = (of: Key) => [
    `${of}`,
    JSON.stringify({ of, spread: { ...of } }),
    inspect(of),
    inspect(of, { customInspect: false, showHidden: true, depth: null }),
    serialize(of).toString('hex'),
  ];
  expect(views(key())).toEqual(views(key()));
  expect(inspect(key())).toBe('[secret key]');
});

test('no two ways of deriving a key collide', () => {
  const parent = key(7);
  const numbers = [0, 1, 2, 2 ** 32, 2 ** 32 + 1, Number.MAX_SAFE_INTEGER];
  const texts = ['', '0', '1', 'noise', 'dropout', '\ud800', '\ud801'];
  const keys = [
    parent,
    key('7'),
    key(-7),
    key(2 ** 32 + 7),
    ...split(parent, 3),
    ...numbers.flatMap((label) => [foldIn(parent, label), indexKey(parent, label)]),
    ...texts.flatMap((label) => [foldIn(parent, label), purposeKey(parent, label)]),
  ];
  expect(new Set(keys.map(hex)).size).toBe(keys.length);
});

test('a longer split begins with a shorter one', () => {
  expect(split(key(1), 5).slice(0, 2).map(hex)).toEqual(split(key(1)).map(hex));
});

test('a key survives export through JSON', () => {
  fc.assert(
    fc.property(fc.oneof(fc.string(), fc.maxSafeInteger()), (seed) => {
      const copy = importKey(JSON.parse(JSON.stringify(exportKey(key(seed)))));
      expect(fillUniform(copy, new Float32Array(4))).toEqual(
        fillUniform(key(seed), new Float32Array(4)),
      );
    }),
    { seed: 1 },
  );
});

test('bad seeds, labels and keys are refused', () => {
  for (const seed of [NaN, 0.5, 2 ** 53, null, {}])
    expect(() => key(seed as number)).toThrow(ConfigurationError);
  for (const label of [-1, 0.5, NaN, undefined])
    expect(() => foldIn(key(), label as number)).toThrow(ConfigurationError);
  for (const count of [-1, 1.5, 1e9]) expect(() => split(key(), count)).toThrow(ConfigurationError);
  for (const given of [42, null, { seeded: false }])
    expect(() => keyOrSecret(given)).toThrow(/key\(42\)/);
  for (const stored of [null, { hex: 'ab', seeded: true }, { hex: hex(key()) }])
    expect(() => importKey(stored)).toThrow(FormatError);
});

test('the streams are those that stored checkpoints replay', () => {
  const root = key(42);
  const digest = (values: Float32Array) => createHash('sha256').update(values).digest('hex');
  const stream = new RandomStream(root);
  expect({
    root: hex(root),
    split: split(root).map(hex),
    foldIn: [hex(foldIn(root, 3)), hex(foldIn(root, 'three'))],
    purpose: hex(purposeKey(root, 'noise')),
    index: hex(indexKey(root, 3)),
    stream: [stream.word(), stream.uniform(), stream.below(1000)],
    uniforms: digest(fillUniform(root, new Float32Array(100_001))),
    gaussians: digest(fillGaussian(root, new Float32Array(100_001), 0.3)),
  }).toEqual(pinned);
});
