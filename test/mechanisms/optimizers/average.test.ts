import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, FormatError } from '../../../lib/base/errors';
import { weightAverage } from '../../../lib/mechanisms/optimizers';
import { fromStored, toStored } from '../noise/stored';
import pinned from './fixtures/average-v1.json';

beforeAll(() => tf.setBackend('cpu'));

function averaged(decay: number, values: number[]) {
  const variable = tf.tidy(() => tf.variable(tf.scalar(100)));
  const average = weightAverage({ variables: [variable], decay });
  const feed = (value: number) => {
    tf.tidy(() => variable.assign(tf.scalar(value)));
    average.update();
  };
  values.forEach(feed);
  return { variable, average, feed, read: () => variable.dataSync()[0] };
}

test.each([
  [1, 4],
  [0.5, (1 / 4 + 3 / 2 + 8) / 1.75],
  [0, 8],
])('decay %d weighs the updates, and not the initial weights', (decay, expected) => {
  const { average, read } = averaged(decay, [1, 3, 8]);
  expect(average.with(read)).toBeCloseTo(expected, 5);
  expect(read()).toBe(8);
  average.apply();
  expect(read()).toBeCloseTo(expected, 5);
});

test('before any update the weights stay as they are', () => {
  const { average, read } = averaged(0.9, []);
  average.apply();
  expect(read()).toBe(100);
});

test('the weights come back, and nothing leaks, when the callback throws', () => {
  const before = tf.memory();
  const { variable, average, read } = averaged(1, [1, 3]);
  expect(() => average.with(() => JSON.parse('{'))).toThrow(/JSON/);
  expect(read()).toBe(3);
  average.restore(average.state());
  average.dispose();
  variable.dispose();
  expect(tf.memory()).toEqual(before);
  expect(() => average.update()).toThrow(/disposed/);
});

test('a stored state goes on as an unbroken average does', () => {
  const [unbroken, resumed] = [averaged(0.9, [1, 3]), averaged(0.9, [])];
  expect(toStored(unbroken.average.state())).toEqual(pinned);
  resumed.average.restore(fromStored(pinned));
  for (const { feed } of [unbroken, resumed]) feed(8);
  expect(resumed.average.state()).toEqual(unbroken.average.state());
});

test('bad options and states are refused', () => {
  const { variable, average } = averaged(0.9, [1]);
  expect(() => weightAverage({ variables: [tf.scalar(1) as never] })).toThrow(ConfigurationError);
  expect(() => weightAverage({ variables: [variable], decay: 2 })).toThrow(ConfigurationError);
  expect(() => averaged(0.5, []).average.restore(average.state())).toThrow(/same settings/);
  expect(() => average.restore({ ...average.state(), totalWeight: NaN })).toThrow(FormatError);
});
