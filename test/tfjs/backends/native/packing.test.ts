import * as tf from '@tensorflow/tfjs';
import { device } from '../../../../lib/compiler/devices/cpu';
import { clippedGrad } from '../../../../lib/mechanisms/clipping';
import { expectMatchesLoop, flat, randn, variable } from '../../../mechanisms/clipping/reference';

const values = Float32Array.from(randn([300, 96], 0.1).dataSync());
const original = values.slice();
const frozen = tf.variable(tf.tensor(values, [300, 96]), false);
const w = variable([4, 300]);
const x = randn([6, 4]);
const loss = (row) => tf.sum(tf.sin(tf.matMul(tf.matMul(row, w), frozen)));

afterEach(() => jest.restoreAllMocks());

test('a frozen matrix is packed once for all steps and batch sizes', () => {
  const repack = jest.spyOn(device(), 'repack');
  const clip = clippedGrad(loss, { variables: [w], clipNorm: 1 });
  for (const size of [6, 1, 5, 6]) clip(x.slice(0, size));
  expect(repack).toHaveBeenCalledTimes(1);
});

test.each([
  ['a read', () => frozen.dataSync()],
  ['the array that it was made from', () => values],
  ['one of our kernels', () => tf.neg(tf.neg(frozen)).dataSync()],
  ["a user's kernel for this backend", () => tf.backend().data.get(frozen.dataId).values],
  ['a plain kernel', () => tf.cumsum(frozen.expandDims(0)).dataSync()],
])('%s sees it as it was, and the next step is the same', (_, read) => {
  const clip = clippedGrad(loss, { variables: [w], clipNorm: 1 });
  const before = flat(clip(x).grads);
  expect(read().every((value, i) => value === original[i])).toBe(true);
  expect(flat(clip(x).grads)).toEqual(before);
});

test('the same memory may be a packed input and a plain one', () => {
  const twin = tf.clone(frozen);
  expectMatchesLoop(
    (row) => tf.add(loss(row), tf.sum(tf.mul(w.slice(0, [1, 96]), twin.slice(7, 1)))),
    [w],
    [x],
  );
});

test('new values are packed in their turn', () => {
  const clip = clippedGrad(loss, { variables: [w], clipNorm: 1 });
  clip(x);
  frozen.assign(tf.zerosLike(frozen));
  expect(flat(clip(x).grads).every((value) => value === 0)).toBe(true);
});

test('wrong arguments to repack are errors', () => {
  const { repack } = device();
  expect(() => repack(new Float32Array(48), 24, 1)).toThrow(/multiple of 16/);
  expect(() => repack(new Float32Array(40), 16, 1)).toThrow(/whole rows/);
  expect(() => repack(new Int32Array(32), 16, 1)).toThrow(/typed array/);
});

test('rows of it are looked up in groups', () => {
  const table = tf.variable(randn([300, 96], 0.1), false);
  const rows = () => tf.gather(table.reshape([2, 150, 96]), [3, 149], 1).reshape([4, 96]);
  const both = (row) => tf.sum(tf.sin(tf.mul(tf.matMul(tf.matMul(row, w), table), rows())));
  expectMatchesLoop(both, [w], [x]);
});

test('a frozen matrix of truth values is left as it is', () => {
  const flags = tf.variable(tf.greater(randn([300, 96]), 1), false);
  expectMatchesLoop((row) => tf.sum(tf.matMul(tf.matMul(row, w), flags.toFloat())), [w], [x]);
  expect(new Set(flags.dataSync())).toEqual(new Set([0, 1]));
});
