import * as tf from '@tensorflow/tfjs';
import { compileRows } from '../../lib/tfjs/mapped';
import {
  flat,
  onBackend,
  randint,
  randn,
  relativeError,
  variable,
} from '../mechanisms/clipping/reference';

const loop = (fn, x) =>
  onBackend('cpu', () => flat(tf.split(x, x.shape[0]).map((row) => fn([row])[0])));

test.each(['native', 'cpu'])('on %s it matches a loop, as the variables change', (backend) => {
  const [table, w] = [randn([9, 4]), variable([4, 3])];
  const fn = ([ids]) => [tf.softmax(tf.matMul(tf.mean(tf.gather(table, ids), 1), w))];
  const compiled = compileRows(fn);
  for (const [rows, length] of [
    [1, 5],
    [70, 5],
    [3, 2],
  ]) {
    const ids = randint([rows, length], 9);
    w.assign(randn([4, 3]));
    const before = tf.memory().numTensors;
    const results = onBackend(backend, () => compiled([ids]));
    expect(tf.memory().numTensors).toBe(before + 1);
    expect(results[0].shape).toEqual([rows, 3]);
    expect(relativeError(flat(results), loop(fn, ids))).toBeLessThan(1e-5);
  }
});

test('it keeps the traces of the shapes that were used last', () => {
  const fn = jest.fn(([x]) => [tf.sum(x, 1)]);
  const compiled = compileRows(fn);
  const traces = (rows, length) => {
    fn.mockClear();
    tf.tidy(() => compiled([tf.ones([rows, length])]));
    return fn.mock.calls.length > 0;
  };
  expect([traces(2, 1), traces(9, 1), traces(2, 2), traces(1, 1)]).toEqual([
    true,
    false,
    true,
    false,
  ]);
  for (let length = 3; length < 80; length++) traces(0, length);
  expect([traces(1, 79), traces(1, 1)]).toEqual([false, true]);
});

test('it follows a tensor that takes the place of a disposed one', () => {
  let scale = tf.scalar(2);
  const compiled = compileRows(([x]) => [tf.mul(x, scale)]);
  expect(flat(compiled([tf.tensor([1, 2])]))).toEqual([2, 4]);
  scale.dispose();
  scale = tf.scalar(10);
  expect(flat(compiled([tf.tensor([1, 2])]))).toEqual([10, 20]);
});

test('what cannot be traced is refused, unless there is another way to run it', () => {
  const reads = ([x]) => [tf.tensor(x.arraySync()).add(1)];
  const x = tf.tensor([1, 2]);
  expect(() => compileRows(reads)([x])).toThrow(/reads the values/);
  expect(flat(compileRows(reads, reads)([x]))).toEqual([2, 3]);
});
