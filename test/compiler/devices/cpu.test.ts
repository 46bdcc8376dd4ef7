import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { device } from '../../../lib/compiler/devices/cpu';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { attention, crossEntropy, gelu, projectedCrossEntropy } from '../../../lib/tfjs/fused';
import { randint, randn } from '../../mechanisms/clipping/reference';

/** A real program with every kind of command, and the buffers that it ran on. */
function capture() {
  const [load, run] = [jest.spyOn(device(), 'load'), jest.spyOn(device(), 'run')];
  const variables = [
    [50, 4],
    [2, 2, 1, 2],
    [30, 40],
    [40, 16],
  ].map((shape) => tf.variable(randn(shape)));
  const frozen = tf.variable(randn([1024, 16]), false);
  const loss = (tokens) => {
    const image = tf.reshape(tf.gather(variables[0], tokens), [1, 6, 4, 1]);
    const pooled = tf.maxPool(tf.conv2d(image, variables[1], 1, 'same'), 2, 1, 'valid');
    const h = tf.matMul(tf.concat([pooled, tf.neg(pooled)]).reshape([2, 30]), variables[2]);
    const heads = tf.dropout(gelu(tf.matMul(h, variables[3])), 0.1).reshape([1, 2, 2, 8]);
    const mixed = tf.matMul(attention(heads, heads, heads).reshape([2, 16]), frozen, false, true);
    const labels = tokens.slice(0, [1, 2]).reshape([2]);
    const hidden = tf.add(mixed.slice(0, [2, 16]), tf.gather(frozen, labels));
    return tf.sum(tf.add(projectedCrossEntropy(hidden, frozen, labels), crossEntropy(h, labels)));
  };
  clippedGrad(loss, { variables, clipNorm: 1, chunkSize: 2 })(randint([5, 6], 50));
  const [handle, chunks, ...buffers] = run.mock.calls.at(-1);
  const [code, constants] =
    load.mock.calls[load.mock.results.findIndex(({ value }) => value === handle)];
  jest.restoreAllMocks();
  return { code, constants, handle, chunks, buffers: buffers.map((buffer) => buffer.slice()) };
}

const { code, constants, handle, chunks, buffers } = capture();

test('a damaged program is refused or runs within its buffers', () => {
  const value = fc.oneof(
    fc.integer({ min: -3, max: 60 }),
    fc.constantFrom(NaN, 0.5, 2 ** 53, -(2 ** 40), 1000),
  );
  const outcomes = new Set();
  fc.assert(
    fc.property(fc.nat(code.length - 1), value, (at, replacement) => {
      const guarded = buffers.map((buffer) => new buffer.constructor(buffer.length + 2).fill(7));
      try {
        device().run(
          device().load(code.with(at, replacement), constants),
          chunks,
          ...guarded.map((buffer) => buffer.subarray(1, -1)),
        );
        outcomes.add('ran');
      } catch (error) {
        expect(error.message).toMatch(/Malformed program|buffer|one key yields/);
        outcomes.add('refused');
      }
      return guarded.every((buffer) => buffer[0] === 7 && buffer.at(-1) === 7);
    }),
    { seed: 3, numRuns: 3000 },
  );
  expect(outcomes.size).toBe(2);
});

test('wrong arguments are errors', () => {
  const { load, run } = device();
  expect(() => load(code.subarray(0, -1), constants)).toThrow(/ends early/);
  expect(() => load([1], constants)).toThrow(/typed array/);
  expect(() => device().roundTotal(new Float64Array(3), new Float32Array(2))).toThrow(/size/);
  expect(() => run({}, chunks, ...buffers)).toThrow(/load\(\)/);
  expect(() => run(handle, 2 ** 32 + chunks, ...buffers)).toThrow(/chunks/);
  expect(() => run(handle, chunks + 1, ...buffers)).toThrow(/size of its slot/);
  expect(() => run(handle, chunks, ...buffers.slice(0, -1))).toThrow(/more buffers/);
  expect(() => run(handle, chunks, ...buffers.with(0, new Uint8Array(4)))).toThrow(/typed array/);
});
