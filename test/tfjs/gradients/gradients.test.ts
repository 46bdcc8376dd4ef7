import * as tf from '@tensorflow/tfjs';
import { key } from '../../../lib/base/random';
import { inOrder } from '../../../lib/compiler/graph/traversal';
import { factor } from '../../../lib/compiler/passes/factor';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { traceLoss } from '../../../lib/mechanisms/clipping/traced-loss';
import { compileGradients } from '../../../lib/tfjs/mapped';
import { multiHeadAttention } from '../../../lib/tfjs/layers';
import { repairCausalModel } from '../../../lib/tfjs/tracing/causal';
import { vmap } from '../../../lib/tfjs/vmap';
import { addUp, flat, onBackend, relativeError, shrink } from '../../mechanisms/clipping/reference';
import { CASES, opNamed } from './cases';
import { spread } from './check';

jest.spyOn(process, 'emitWarning').mockImplementation();
jest.spyOn(console, 'warn').mockImplementation();

const close = (values) => values.map((value) => expect.closeTo(value, 4));
const ints = (values) => tf.tensor(values, undefined, 'int32');
const words = (text) => text.trim().split(/\s+/);

/** The gradient of the sum of `fn`, in a private step on one example. */
function stepGradient(fn, at) {
  const w = tf.variable(tf.tensor(at));
  const loss = (one) => tf.sum(fn(tf.mul(w, one.reshape([]))));
  return flat(clippedGrad(loss, { variables: [w], clipNorm: 1e6 })(tf.ones([1, 1])).grads);
}

const doubled = tf.customGrad((x) => ({ value: x.round(), gradFunc: (dy) => dy.mul(2) }));

// prettier-ignore
const EXACT = [
  ['cumsum over the first axis', (x) => tf.cumsum(x, 0), [[1, 2], [3, 4]], [2, 2, 1, 1]],
  ['logSigmoid', tf.logSigmoid, [0, 30, -30], [0.5, 0, 1]],
  ['erf', tf.erf, [0], [2 / Math.sqrt(Math.PI)]],
  ['a maximum with a tie', tf.max, [3, 1, 3], [0.5, 0, 0.5]],
  ['a minimum with a tie', tf.min, [1, 1, 3], [0.5, 0.5, 0]],
  ['a product with a zero', tf.prod, [2, 0, 3], [0, 6, 0]],
  ['cumprod with a zero', (x) => tf.cumprod(x), [2, 0, 3], [1, 8, 0]],
  ['powers of zero', (x) => tf.pow(x, [0, 1, 2]), [0, 0, 0], [0, 1, 0]],
  ['a norm at zero', (x) => tf.norm(x).add(x.sum()), [0, 0], [1, 1]],
  ['a quotient of large exponentials', (x) => x.exp().div(x.exp().sum()).slice(0, 1), [50, 50], [0.25, -0.25]],
  ['divNoNan by zero', (x) => tf.divNoNan(x, [0, 2]), [1, 1], [0, 0.5]],
  ['a root of a rectifier', (x) => tf.sqrt(tf.relu(x)), [-1, 4], [0, 0.25]],
  ['a cast to integers', (x) => x.toInt().toFloat().add(x), [1.5], [1]],
  ['mirrorPad', (x) => tf.mirrorPad(x, [[1, 2]], 'reflect'), [1, 2, 3], [2, 3, 1]],
  ['cross-entropy without a label', (x) => tf.losses.softmaxCrossEntropy([0, 0], x), [1, 2], [0, 0]],
  ['sigmoid cross-entropy at zero', (x) => tf.losses.sigmoidCrossEntropy([1], x), [0], [-0.5]],
  ['topk among infinities', (x) => tf.topk(x.add([-Infinity, 0, -Infinity]), 3).indices.mul(x), [1, 2, 3], [1, 0, 2]],
  ['a custom gradient', (x) => doubled(x), [0.3], [2]],
  ['a slope of tanh', tf.grad(tf.tanh), [0.5], [-2 * Math.tanh(0.5) / Math.cosh(0.5) ** 2]],
  ['a slice of size 0', (x) => x.slice(0, 0).sum().add(x.sum()), [1, 2], [1, 1]],
  ['an empty part, joined', (x) => tf.concat([x.slice(2).exp(), x.square()]), [1, 2], [2, 4]],
  ['an empty part, padded', (x) => x.slice(0, 0).pad([[1, 1]], 3).mul(x), [1, 2], [3, 3]],
  ['an empty constant', (x) => tf.concat([tf.zeros([0]), x]), [1, 2], [1, 1]],
  ['a binary bincount', (x) => tf.denseBincount(ints([[1, 1]]), x, 2, true).add(x), [[3, 4]], [1, 1]],
  ['a bincount without weights', (x) => tf.bincount(x.toInt(), [], 2).mul(x), [1.5, 1.2], [0, 2]],
];

describe.each(['native', 'cpu'])('on the %s backend', (backend) => {
  test.each(EXACT)('%s', (_, fn, at, expected) =>
    onBackend(backend, () => expect(stepGradient(fn, at)).toEqual(close(expected))),
  );
});

test.each(EXACT)('through vmap, %s', (_, fn, at, expected) => {
  const mapped = (x) => vmap((entry) => fn(entry))(tf.stack([x, x])).div(2);
  expect(flat([tf.grad(mapped)(tf.tensor(at))])).toEqual(close(expected));
  expect(stepGradient(mapped, at)).toEqual(close(expected));
});

test('vmap under a tape has the same dropout on the way back, and sums what it captured', () => {
  const [w, x] = [tf.ones([20]), tf.ones([3, 20])];
  const mapped = (w) => vmap((row) => tf.dropout(row.mul(w), 0.5), { key: key(1) })(x);
  const before = tf.memory().numTensors;
  tf.tidy(() => expect(flat([tf.grad(mapped)(w)])).toEqual(flat([mapped(w).sum(0)])));
  expect(tf.memory().numTensors).toBe(before);
});

test("a penalty's gradient is a trace's, and follows its variables", () => {
  const [w, unused] = [tf.variable(tf.ones([2, 2])), tf.variable(tf.ones([1]))];
  const gradients = compileGradients(() => tf.cumsum(w.square(), 0).sum(), [w, unused]);
  w.assign(tf.fill([2, 2], 0.5));
  expect(flat([gradients()[w.name], gradients()[unused.name]])).toEqual([2, 2, 1, 1, 0]);
});

test.each(['Cumsum', 'Max', 'Cumprod', 'Cast'])("a user's gradient of %s wins", (kernelName) => {
  const original = tf.getGradient(kernelName);
  const gradFunc = (_, [x]) => ({ x: () => tf.fill(x.shape, 7) });
  tf.registerGradient({ kernelName, inputsToSave: ['x'], gradFunc });
  try {
    const fn = (x) =>
      kernelName === 'Cast' ? x.toInt().toFloat() : tf[kernelName.toLowerCase()](x);
    expect(stepGradient(fn, [1, 2])).toEqual([7, 7]);
    expect(stepGradient((x) => vmap(fn)(x.expandDims()), [1, 2])).toEqual([7, 7]);
  } finally {
    if (original) tf.registerGradient(original);
    else tf.unregisterGradient(kernelName);
  }
});

test.each([
  [(x) => x.slice(0, 0), /makes an empty tensor \(size 0, shape \[0\], from Slice\)/],
  [(x) => x.slice(2).mean().add(x), /takes the Mean of an empty tensor \(size 0.*from Slice/],
  [(x) => x.add(tf.losses.meanSquaredError(x.slice(2), x.slice(2))), /0 by 0, after.*size 0/],
  [(x) => tf.gatherND(x, ints([[2]])), /Invalid indices/],
  [(x) => tf.scatterND(ints([0, 5]), x, [3]), /Invalid indices/],
  [(x) => tf.unique(x).values, /calls Unique, whose shape depends/],
  [(x) => tf.raggedGather([ints([0, 2])], x, ints([0]), 1).outputDenseValues, /RaggedGather/],
  [(x) => tf.einsum('i,ij->j', x, x), /Einsum on float32\[2\] and float32\[2\], which do not fit/],
])('refusal %# names its cause', (fn, message) => {
  expect(() => stepGradient(fn, [1, 2])).toThrow(message);
});

test.each(['native', 'cpu'])('on %s, an example that writes out of range adds nothing', (backend) =>
  onBackend(backend, () => {
    const w = tf.variable(tf.ones([1]));
    for (const write of [
      (at) => tf.scatterND(at, w, [3]),
      (at) => tf.tensorScatterUpdate(tf.zeros([3]), at, w),
    ]) {
      const loss = (at) => write(at).sum().add(w.sum());
      const clip = clippedGrad(loss, { variables: [w], clipNorm: 9 });
      expect(flat(clip(ints([[1], [3], [-1]])).grads)).toEqual([2]);
    }
  }),
);

test.each([
  ['bti,io->bto', [8, 9]],
  ['bti,oi->bto', [9, 8]],
  ['bti,ihk->bhtk', [8, 3, 4]],
  ['bti,hki->btkh', [3, 4, 8]],
  ['bti,hik->bthk', [3, 8, 4]],
])('the weight of %s has a gradient that factors, and is clipped as a whole', (equation, shape) => {
  const w = tf.variable(spread(shape));
  const [terms, result] = equation.split('->');
  const [left, right] = terms.split(',');
  const loss = (x) => tf.einsum(equation, x, w).sin().sum();
  const swapped = (x) => tf.einsum(`${right},${left}->${result}`, w, x).sin().sum();
  const x = spread([3, 2, 8], 1);
  const gradientOf = (row) =>
    tf.einsum(`${left},${result}->${right}`, row, tf.einsum(equation, row, w).cos());
  const rows = tf.split(x, 3).map((row) => onBackend('cpu', () => flat([gradientOf(row)])));
  for (const fn of [loss, swapped]) {
    const { outputs } = traceLoss(fn, [w], [{ shape: [2, 8], dtype: 'float32' }]);
    expect(inOrder(outputs).filter(({ op }) => op === 'kernel')).toEqual([]);
    expect(factor([outputs[1]]).pieces.map(({ kind }) => kind)).toEqual(['product']);
    const { grads } = clippedGrad(fn, { variables: [w], clipNorm: 0.5 })(x);
    expect(relativeError(flat(grads), addUp(rows.map((row) => shrink(row, 0.5))))).toBeLessThan(
      1e-4,
    );
  }
});

describe('a causal conv1d layer', () => {
  const causal = { filters: 1, kernelSize: 2, dilationRate: 2, padding: 'causal', useBias: false };
  const modelOf = (...layers) =>
    tf.sequential({
      layers: [
        tf.layers.conv1d({ ...causal, inputShape: [4, 1], kernelInitializer: 'ones' }),
        ...layers,
      ],
    });
  const x = tf.tensor([1, 2, 3, 4], [1, 4, 1]);
  const gradientOf = (model) => {
    const variables = model.trainableWeights.map((weight) => weight.read());
    return flat(clippedGrad((x) => model.apply(x).sum(), { variables, clipNorm: 99 })(x).grads);
  };

  test('trains, and then predicts', () => {
    const model = modelOf();
    expect(gradientOf(model)).toEqual([1 + 2, 1 + 2 + 3 + 4]);
    expect(flat([model.predict(x)])).toEqual([1, 2, 4, 6]);
    expect(model.layers[0].getConfig().padding).toBe('causal');
  });

  test('keeps its length, also in a nested model', () => {
    const model = tf.sequential({ layers: [modelOf(), tf.layers.dense({ units: 3 })] });
    repairCausalModel(model);
    expect(model.outputs[0].shape).toEqual([null, 4, 3]);
  });

  test('may feed an RNN that has an initial state', () => {
    const [sequence, state] = [tf.input({ shape: [4, 1] }), tf.input({ shape: [2] })];
    const rnn = tf.layers.simpleRNN({ units: 2, returnSequences: true });
    const outputs = rnn.apply(tf.layers.conv1d(causal).apply(sequence), { initialState: state });
    repairCausalModel(tf.model({ inputs: [sequence, state], outputs }));
    expect(outputs.shape).toEqual([null, 4, 2]);
  });

  test('may feed attention, which still sees no padding', () => {
    const predicted = (tokens) => {
      const model = tf.sequential({
        layers: [
          tf.layers.embedding({
            inputShape: [tokens.length],
            inputDim: 4,
            outputDim: 1,
            maskZero: true,
          }),
          tf.layers.conv1d(causal),
          multiHeadAttention({ numHeads: 1 }),
        ],
      });
      model.setWeights(
        model.weights.map(({ shape }) => tf.randomNormal(shape, 1, 0.5, 'float32', 1)),
      );
      repairCausalModel(model);
      return flat([model.predict(ints([tokens]))]).slice(0, 3);
    };
    expect(predicted([1, 2, 3, 0, 0])).toEqual(close(predicted([1, 2, 3])));
  });

  test('is refused in front of weights that were sized for the wrong length', () => {
    const model = modelOf(tf.layers.flatten(), tf.layers.dense({ units: 1, name: 'head' }));
    expect(() => gradientOf(model)).toThrow(/head \(Dense\) was built for too short a sequence/);
  });
});

describe('the sweep leaves out nothing', () => {
  test('of the operations', () => {
    const spaces = words('image linalg losses signal fused sparse');
    const all = [
      ...Object.keys(tf),
      ...spaces.flatMap((space) => Object.keys(tf[space]).map((name) => `${space}.${name}`)),
    ];
    const others = words(`
      bitwiseAnd broadcastArgs dropout eye imag logicalNot multinomial rand real truncatedNormal unique
      image.threshold signal.hammingWindow signal.hannWindow sparse.sparseFillEmptyRows sparse.sparseReshape`);
    // Those of one rank only check it, and call the general one.
    const alike = /^(batchNorm|concat|pad|reverse|slice)\dd$|^random|^ragged|nonMaxSuppression/;
    const operations = all.filter((name) => opNamed(name)?.name?.endsWith?.('__op'));
    expect(operations.length).toBeGreaterThan(200);
    const missing = operations.filter((name) => !CASES[name] && !alike.test(name));
    expect(missing.sort()).toEqual(others.sort());
  });

  test('of the kernels', () => {
    const called = new Set();
    const engine = tf.engine();
    const run = engine.runKernel;
    engine.runKernel = (name, ...rest) => (called.add(name), run.call(engine, name, ...rest));
    try {
      onBackend('cpu', () => {
        for (const cases of Object.values(CASES))
          for (const [fn, shapes] of cases.slice(0, 1))
            tf.tidy(() => void fn(...shapes.map((shape) => spread(shape))));
        tf.tidy(() => void tf.abs(tf.complex([1], [1])));
      });
    } finally {
      Reflect.deleteProperty(engine, 'runKernel');
    }
    const constantOrDiscrete =
      /^(BitwiseAnd|BroadcastArgs|Draw|Fill|LinSpace|Multinomial|Range)$|String|Regex/;
    const refused = /^(NonMaxSuppression|Ragged|SparseFillEmptyRows|SparseReshape|Unique)/;
    const backward = /Grad$|BackpropFilter|(Native|Dilation2D)BackpropInput/;
    const missing = tf
      .getKernelsForBackend('cpu')
      .map(({ kernelName }) => kernelName)
      .filter((name) => ![constantOrDiscrete, refused, backward].some((kind) => kind.test(name)));
    expect(missing.filter((name) => !called.has(name))).toEqual([]);
  });
});
