// Examples of different lengths that share their products with frozen weights.
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { device } from '../../../../lib/compiler/devices/cpu';
import { clippedGrad } from '../../../../lib/mechanisms/clipping';
import { piecewise } from '../../../../lib/mechanisms/clipping/clipper';
import { attention, projectedCrossEntropy } from '../../../../lib/tfjs/fused';
import {
  addUp,
  flat,
  loopGradients,
  randn,
  relativeError,
  shrink,
  variable,
} from '../../../mechanisms/clipping/reference';

const frozen = (shape) => tf.variable(randn(shape, 0.1), false);
// Most of the table is never looked up, and makes the model large for next to nothing.
const [table, up, classes] = [
  tf.variable(tf.ones([2 ** 20, 1]), false),
  frozen([64, 272]),
  frozen([260, 64]),
];
const variables = [variable([4, 64])];
function loss(example) {
  const x = example.squeeze([0]);
  const wide = tf.tanh(tf.matMul(tf.matMul(x, variables[0]), up));
  const heads = tf.matMul(wide, up, false, true).reshape([1, -1, 2, 32]);
  const labels = tf.argMax(x, 1);
  const hidden = attention(heads, heads, heads).reshape([-1, 64]).mul(tf.gather(table, labels));
  return projectedCrossEntropy(hidden, classes, labels).mean();
}
const clip = clippedGrad(loss, { variables, clipNorm: 0.5, unsafeStatistics: true });

function together(pieces) {
  const open = piecewise(clip).open();
  try {
    for (const piece of pieces) tf.tidy(() => open.add([piece.clone()]));
    return open.finish();
  } finally {
    open.dispose();
  }
}

afterEach(() => jest.restoreAllMocks());

test('the sum is that of a loop over the examples, from one call', () => {
  const calls = jest.spyOn(device(), 'runTogether');
  const pieces = [randn([2, 5, 4]), randn([1, 1, 4]), randn([3, 9, 4])];
  const gradients = pieces.flatMap((piece) => loopGradients(loss, variables, [piece]));
  const expected = addUp(gradients.map((gradient) => shrink(gradient, 0.5)));
  expect(relativeError(flat(together(pieces).grads), expected)).toBeLessThan(1e-4);
  expect(calls).toHaveBeenCalledTimes(1);
});

test('a record keeps its bits in any company, and one that is not finite adds nothing', () => {
  const witness = randn([1, 7, 4]);
  const alone = clip(witness);
  const others = fc.array(fc.tuple(fc.constantFrom(1, 2, 300), fc.constantFrom(1, 7, 12)), {
    maxLength: 3,
  });
  const spoilt = (sizes) => sizes.map(([count, length]) => tf.fill([count, length, 4], NaN));
  const property = fc.property(others, others, (before, after) => {
    const { grads, unsafeStatistics } = together([...spoilt(before), witness, ...spoilt(after)]);
    const place = before.reduce((total, [count]) => total + count, 0);
    expect(flat(grads)).toEqual(flat(alone.grads));
    expect(unsafeStatistics.losses[place]).toBe(alone.unsafeStatistics.losses[0]);
  });
  fc.assert(property, { seed: 1, numRuns: 12 });
});

test('a batch that is dropped holds on to nothing', () => {
  const x = randn([2, 5, 4]);
  const before = tf.backend().numDataIds();
  const open = piecewise(clip).open();
  open.add([x]);
  open.dispose();
  expect(tf.backend().numDataIds()).toBe(before);
});

test('wrong arguments are errors', () => {
  const calls = jest.spyOn(device(), 'runTogether');
  together([randn([2, 5, 4])]);
  const args = calls.mock.calls[0].map((each) => each.slice?.() ?? each);
  const { runTogether } = device();
  expect(() => runTogether()).toThrow(/needed/);
  expect(() => runTogether(...args.slice(2))).toThrow(/needed/);
  expect(() => runTogether(...args.slice(1))).toThrow(/size of its slot/);
  expect(() => runTogether(...args.with(3, 2 ** 30))).toThrow(/size of its slot/);
  expect(() => runTogether(...args.slice(0, -1))).toThrow(/more buffers/);
  expect(() => runTogether(...args, 'more')).toThrow(/load\(\)/);
});

test('a matrix that one length needs unpacked is copied once for all the others', () => {
  const branching = (x) => (x.shape[1] === 1 ? loss(x).mul(up.sum()) : loss(x));
  const open = piecewise(clippedGrad(branching, { variables, clipNorm: 1 })).open();
  const calls = jest.spyOn(device(), 'runTogether');
  for (const length of [1, 2, 3, 4]) open.add([randn([1, length, 4])]);
  open.settle();
  open.dispose();
  expect(new Set(calls.mock.calls[0].filter(({ length }) => length === up.size)).size).toBe(2);
});
