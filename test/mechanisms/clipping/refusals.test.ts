import * as tf from '@tensorflow/tfjs';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { ConfigurationError, UnsupportedModelError } from '../../../lib/base/errors';
import { variable } from './reference';

describe('refusals', () => {
  const w = variable([3]);
  const base = (x) => tf.sum(tf.mul(x, w));
  let previous = null;

  test.each([
    ['reads its example', (x) => tf.mul(base(x), x.dataSync()[0]), /reads the values/],
    ['reads a variable', (x) => tf.mul(base(x), w.arraySync()[0]), /reads the values/],
    ['assigns', (x) => (w.assign(tf.squeeze(x)), base(x)), /assigns to the variable/],
    ['creates a variable', (x) => tf.mul(base(x), tf.variable(tf.scalar(1))), /creates a variable/],
    [
      'draws its own noise',
      (x) => base(tf.add(x, tf.randomNormal([3]))),
      /random values of its own/,
    ],
    [
      'remembers an example',
      (x) => base(tf.add((previous ??= tf.keep(tf.clone(x))), x)),
      /keeps state/,
    ],
    [
      'has a shape that depends on the data',
      (x) => tf.mul(base(x), tf.sum(tf.unique(tf.squeeze(x)).values)),
      /Unique/,
    ],
    [
      'has no gradient',
      (x) => tf.abs(tf.rfft(tf.mul(x, w).flatten(), 4096)).sum(),
      /needs the gradient of \w+ on complex numbers.*at most 2048 points/,
    ],
    ['ignores the variables', (x) => tf.sum(x), /does not depend on any/],
    [
      'does not fit the data',
      (x) => tf.sum(tf.matMul(x, x)),
      /placeholder data \(float32\[1, 3\]\)/,
    ],
  ])('a loss that %s', (_, loss, message) => {
    const before = w.arraySync();
    const prepare = () =>
      clippedGrad(loss, { variables: [w], clipNorm: 1 }).prepare({ shape: [3], dtype: 'float32' });
    expect(prepare).toThrow(
      expect.objectContaining({
        code: new UnsupportedModelError('').code,
        message: expect.stringMatching(message),
      }),
    );
    expect(w.arraySync()).toEqual(before);
  });

  test.each([
    [{ clipNorm: NaN }, /clipNorm must be/],
    [{ clipNorm: 0 }, /clipNorm must be/],
    [{ normalizeBy: 0 }, /normalizeBy must be/],
    [{ chunkSize: 1.5 }, /chunkSize must be/],
    [{ clipnorm: 1 }, /no option 'clipnorm'/],
    [{ variables: [] }, /non-empty array/],
    [{ variables: [w, w] }, /twice/],
    [{ variables: [tf.zeros([1])] }, /tf.Variable/],
    [{ key: 42 }, /key\(42\)/],
    [{ clipNorm: [] }, /none has/],
    [{ clipNorm: [1, 2].map((clipNorm) => ({ variables: [w], clipNorm })) }, /earlier group/],
  ])('the options %p', (options, message) => {
    expect(() => clippedGrad(base, { variables: [w], clipNorm: 1, ...options })).toThrow(message);
  });

  test.each([
    [[]],
    [[[1, 2, 3]]],
    [[tf.scalar(1)]],
    [[tf.zeros([2, 3]), tf.zeros([3])]],
    [[tf.tensor(['a'])]],
  ])('the batch %#', (batch) => {
    expect(() => clippedGrad(base, { variables: [w], clipNorm: 1 })(...batch)).toThrow(
      ConfigurationError,
    );
  });
});
