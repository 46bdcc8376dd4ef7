import * as tf from '@tensorflow/tfjs';
import { FormatError } from '../../../lib/base/errors';
import {
  adam,
  checkOptimizer,
  describeOptimizer,
  optimizerState,
  restoreOptimizer,
} from '../../../lib/mechanisms/optimizers';
import { fromStored, toStored } from '../noise/stored';
import pinned from './fixtures/optimizers-v1.json';
import { descend, optimizers, variablesOf } from './problem';

beforeAll(() => tf.setBackend('cpu'));

describe.each(Object.entries(optimizers))('%s', (name, make) => {
  test.each([0, 1, 5])(
    'resumes to the bit after %i steps, on variables with new names',
    (steps) => {
      const [original, variables] = [make(), variablesOf()];
      const weights = descend(original, variables, steps);
      const state = optimizerState(original);
      const expected = descend(original, variables, 5);
      const resumed = make();
      tf.tidy(() => restoreOptimizer(resumed, fromStored(toStored(state))));
      expect(descend(resumed, variablesOf(weights), 5)).toEqual(expected);
      expect(optimizerState(resumed)).toEqual(optimizerState(original));
    },
  );

  test('frees the state that a restore replaces', () => {
    const optimizer = make();
    descend(optimizer, variablesOf(), 2);
    const before = tf.memory().numTensors;
    restoreOptimizer(optimizer, optimizerState(optimizer));
    expect(tf.memory().numTensors).toBe(before);
  });

  test('opens a stored state, and reaches the stored weights', () => {
    const { state, weights, next } = pinned[name as keyof typeof pinned];
    const optimizer = make();
    restoreOptimizer(optimizer, fromStored(state));
    expect(descend(optimizer, variablesOf(weights), 2)).toEqual(next);
  });
});

test('every optimizer of tf.train is among those tested', () => {
  const factories = Object.getOwnPropertyNames(tf.train).filter(
    (name) => typeof Reflect.get(tf.train, name) === 'function',
  );
  expect(factories).toHaveLength(7);
  for (const name of factories) expect(Object.keys(optimizers)).toContain(`tf ${name}`);
});

test('a state of other settings, or a damaged one, is refused', () => {
  const optimizer = tf.train.adam(0.1);
  descend(optimizer, variablesOf(), 1);
  const state = optimizerState(optimizer);
  for (const other of [tf.train.adam(0.2), tf.train.adamax(0.1), adam({ learningRate: 0.1 })]) {
    expect(() => restoreOptimizer(other, state)).toThrow(/same settings/);
  }
  const short = [{ shape: [2, 2], values: new Float32Array(3) }];
  for (const change of [
    { version: 2 },
    { iterations: -1 },
    { scalars: {} },
    { slots: undefined },
    { slots: { ...state.slots, accumulatedFirstMoment: short } },
  ]) {
    expect(() => restoreOptimizer(optimizer, { ...state, ...change } as never)).toThrow(
      FormatError,
    );
  }
  expect(optimizerState(optimizer)).toEqual(state);
});

test('an optimizer whose state is unknown can be described, but not saved', () => {
  class Lookahead extends tf.SGDOptimizer {}
  expect(describeOptimizer(new Lookahead(0.1)).config).toEqual({ learningRate: 0.1 });
  expect(() => optimizerState(new Lookahead(0.1))).toThrow(/'Lookahead' cannot be saved/);
  expect(() => checkOptimizer('adam')).toThrow(/TensorFlow.js optimizer/);
});
