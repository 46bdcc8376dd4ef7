import * as tf from '@tensorflow/tfjs';
import { CASES, LAYERS } from './cases';
import { expectDifferences, privateGradient, probe, score, spread } from './check';

jest.spyOn(process, 'emitWarning').mockImplementation();
jest.spyOn(console, 'warn').mockImplementation();

describe.each(Object.keys(CASES))('%s has the gradient of its finite differences', (name) => {
  CASES[name].forEach(([fn, args, options], i) => {
    // Both backends run one graph, so some of the cases do for the interpreter.
    const backends = i % 4 === 0 ? ['native', 'cpu'] : ['native'];
    test(`case ${i}`, () => expectDifferences(fn, args, { ...options, backends }));
  });
});

test.each(LAYERS)('so has layer %#, %s, by its input and its weights', (_, make, shape) => {
  const layer = make();
  layer.apply(tf.zeros([1, ...shape]));
  const { weights } = layer;
  const apply = (x, ...values) => {
    weights.forEach((weight, i) => (weight.read = () => values[i]));
    return layer.apply(x);
  };
  expectDifferences(apply, [[1, ...shape], ...weights.map((weight) => weight.shape)]);
});

// As in a gradient penalty. The first derivatives, which the tests above cover, are the reference.
const TWICE =
  `avgPool batchNorm conv2d conv3d cumprod depthwiseConv2d einsum elu exp fused.conv2d fused.matMul gather
  image.resizeBilinear logSigmoid logSoftmax losses.softmaxCrossEntropy max maxPool norm pow prod rfft
  sigmoid softmax stridedSlice tanh tile topk`.split(/\s+/);

test.each(TWICE)('the gradient of %s can be differentiated', (name) => {
  const [fn, shapes] = CASES[name][0];
  const points = shapes.map((shape, i) => spread(shape, i));
  const slopes = (...args) => {
    const total = () => score(fn(...args), tf.square).add(tf.addN(args.map((x) => x.sum())));
    return tf.engine().gradients(total, args).grads;
  };
  const sizes = points.map(({ size }) => size);
  const direction = tf.split(probe(sizes.reduce((a, b) => a + b)), sizes);
  const [above, below] = [1, -1].map((side) => {
    const moved = points.map((x, i) => x.add(direction[i].reshape(x.shape).mul(side / 2048)));
    return privateGradient(fn, moved, tf.square).slopes;
  });
  const expected = above.map((value, i) => (value - below[i]) * 1024);
  const actual = privateGradient(slopes, points).slopes;
  const scale = Math.max(1, ...above.map(Math.abs), ...expected.map(Math.abs));
  expect(Math.max(...actual.map((value, i) => Math.abs(value - expected[i])))).toBeLessThan(
    scale / 200,
  );
});
