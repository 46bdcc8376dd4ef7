import * as tf from '@tensorflow/tfjs';
import {
  attention,
  crossEntropy,
  gelu,
  normalize,
  projectedCrossEntropy,
} from '../../../lib/tfjs/fused';
import { inOrder } from '../../../lib/compiler/graph/traversal';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { traceLoss } from '../../../lib/mechanisms/clipping/traced-loss';
import {
  expectMatchesLoop,
  flat,
  norm,
  onBackend,
  probeLoss,
  randint,
  randn,
  randomise,
  relativeError,
  variable,
} from '../../mechanisms/clipping/reference';

const labels = tf.tensor([2, -1, 0, 6], [4], 'int32');
const frozen = tf.variable(randn([7, 5]), false);
const mask = tf.tensor([1, 0, 1, 1, 1, 1, 1, 0], [2, 1, 4]);
const bookLoss = (logits) =>
  tf.neg(tf.sum(tf.mul(tf.logSoftmax(logits), tf.oneHot(labels, 7)), -1));

/** One head of one example at a time. Two heads share each of the two groups of keys. */
const bookAttention = (q, k, v) =>
  tf.stack(
    [0, 1].map((example) => {
      const head = (x, i) => tf.unstack(tf.unstack(x)[example], 1)[i];
      const future = tf.tensor([0, 1, 2].map((i) => [0, 1, 2, 3].map((j) => Number(j > i + 1))));
      const hidden = tf.mul(tf.add(future, tf.sub(1, tf.unstack(mask)[example])), -1e4);
      const heads = [0, 1, 2, 3].map((i) => {
        const scores = tf.div(tf.matMul(head(q, i), head(k, i >> 1), false, true), Math.sqrt(5));
        return tf.matMul(tf.softmax(tf.add(scores, hidden)), head(v, i >> 1));
      });
      return tf.stack(heads, 1);
    }),
  );
const heads = [
  [2, 3, 4, 5],
  [2, 4, 2, 5],
  [2, 4, 2, 5],
];

/** The shapes of the arguments, our function, and the textbook's in TensorFlow.js's own operations. */
const FUNCTIONS = {
  'layer normalisation': [
    [[3, 9]],
    (x) => normalize(x, { epsilon: 0.1, centred: true }),
    (x, { mean, variance } = tf.moments(x, [1], true)) => x.sub(mean).div(variance.add(0.1).sqrt()),
  ],
  'RMS normalisation': [
    [[3, 9]],
    (x) => normalize(x, { epsilon: 0.1, centred: false }),
    (x) => x.div(x.square().mean(1, true).add(0.1).sqrt()),
  ],
  GELU: [[[3, 9]], (x) => gelu(x), (x) => x.div(Math.SQRT2).erf().add(1).mul(x).div(2)],
  'GELU with tanh': [
    [[3, 9]],
    (x) => gelu(x, { approximate: true }),
    (x) =>
      x
        .square()
        .mul(x)
        .mul(0.044715)
        .add(x)
        .mul(Math.sqrt(2 / Math.PI))
        .tanh()
        .add(1)
        .mul(x)
        .div(2),
  ],
  'cross-entropy': [[[4, 7]], (x) => crossEntropy(x, labels), bookLoss],
  'cross-entropy over a frozen table': [
    [[4, 5]],
    (x) => projectedCrossEntropy(x, frozen, labels),
    (x) => bookLoss(tf.matMul(x, frozen, false, true)),
  ],
  'cross-entropy over a trained table': [
    [
      [4, 5],
      [7, 5],
    ],
    (x, table) => projectedCrossEntropy(x, table, labels),
    (x, table) => bookLoss(tf.matMul(x, table, false, true)),
  ],
  attention: [heads, (q, k, v) => attention(q, k, v, { mask, causal: true }), bookAttention],
  'attention with next to no dropout': [
    heads,
    (q, k, v) => attention(q, k, v, { mask, causal: true, dropout: 1e-9 }),
    bookAttention,
  ],
};

describe.each(['native', 'cpu'])('on %s', (backend) => {
  test.each(Object.keys(FUNCTIONS))('%s and its gradient are the textbook ones', (name) => {
    const [shapes, ours, book] = FUNCTIONS[name];
    const args = shapes.map((shape) => randn(shape));
    const results = (fn) =>
      flat([fn(...args), ...tf.grads((...xs) => tf.sum(tf.sin(fn(...xs))))(args)]);
    const expected = onBackend('cpu', () => results(book));
    expect(
      relativeError(
        onBackend(backend, () => results(ours)),
        expected,
      ),
    ).toBeLessThan(3e-6);
  });
});

test('a gradient of a gradient', () => {
  const [, ours, book] = FUNCTIONS['RMS normalisation'];
  const x = randn([3, 9]);
  const second = (fn) =>
    flat([tf.grad((y) => tf.sum(tf.square(tf.grad((z) => tf.sum(tf.sin(fn(z))))(y))))(x)]);
  expect(relativeError(second(ours), second(book))).toBeLessThan(1e-5);
});

test('operands that do not fit are named', () => {
  expect(() => attention(randn([1, 2, 3, 4]), randn([1, 2, 2, 4]), randn([1, 2, 2, 4]))).toThrow(
    /attention cannot take float32\[1, 2, 3, 4\]/,
  );
});

test("TensorFlow.js's own softmax, layer normalisation and GELU are traced as fused operations", () => {
  const model = tf.sequential({
    layers: [
      tf.layers.dense({ units: 6, inputShape: [3, 4], activation: 'gelu' }),
      tf.layers.layerNormalization({ axis: [1, 2] }),
      tf.layers.dense({ units: 5, activation: 'softmax' }),
    ],
  });
  const variables = randomise(model);
  const { outputs } = traceLoss(probeLoss(model), variables, [{ shape: [3, 4], dtype: 'float32' }]);
  const names = inOrder(outputs).flatMap((node) => (node.op === 'fused' ? node.fn : []));
  expect(names.sort().join(' ')).toBe('gelu geluGrad normalize normalizeGrad softmax softmaxGrad');
  expectMatchesLoop(probeLoss(model), variables, [randn([5, 3, 4])]);
});

test('a table that differs from one example to the next', () => {
  const w = variable([5, 5]);
  const loss = (x, table) =>
    tf.sum(projectedCrossEntropy(tf.matMul(x.squeeze([0]), w), table.squeeze([0]), labels));
  expectMatchesLoop(loss, [w], [randn([3, 4, 5]), randn([3, 7, 5])]);
});

test.each([
  ['as it is', (h, table) => tf.matMul(h, table, false, true)],
  ['transposed first', (h, table) => tf.matMul(h, tf.transpose(table))],
])('a tied table, %s, with repeated tokens', (_, project) => {
  const table = variable([90, 24]);
  const loss = (tokens, targets) =>
    tf.mean(
      crossEntropy(project(tf.gather(table, tokens.squeeze([0])), table), targets.squeeze([0])),
    );
  expectMatchesLoop(loss, [table], [randint([7, 5], 4), randint([7, 5], 6)]);
});

test('a table that is frozen while it is traced still gets its gradient', () => {
  const table = variable([7, 5]);
  const loss = (x) => tf.sum(projectedCrossEntropy(x.squeeze([0]), table, labels));
  const clip = clippedGrad(loss, { variables: [table], clipNorm: 1 });
  table.trainable = false;
  expect(norm(flat(clip(randn([1, 4, 5])).grads))).toBeCloseTo(1, 3);
});

test("a user's own activation and layer under the same names are not replaced", () => {
  const { classNameMap } = tf.serialization.SerializationMap.getMap();
  const stock = { ...classNameMap };
  class Quick extends tf.serialization.Serializable {
    static className = 'gelu';
    apply(x) {
      return x.mul(x.mul(1.702).sigmoid());
    }
    getConfig() {
      return {};
    }
  }
  class Halving extends tf.layers.Layer {
    static className = 'LayerNormalization';
    call(inputs) {
      return [inputs].flat()[0].div(2);
    }
  }
  [Quick, Halving].forEach((own) => tf.serialization.registerClass(own));
  try {
    const dense = tf.layers.dense({ units: 6, inputShape: [4], activation: 'gelu' });
    const model = tf.sequential({ layers: [dense, new Halving({})] });
    expectMatchesLoop(probeLoss(model), randomise(model, 1), [randn([5, 4])]);
  } finally {
    Object.assign(classNameMap, stock);
  }
});
