import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { UnsupportedModelError } from '../../../lib/base/errors';
import { kindOf } from '../../../lib/tfjs/stock-layers';
import { trace } from '../../../lib/tfjs/tracing/trace';
import { train } from '../../../lib/training';
import { MASK_RULES } from '../../../lib/training/models/layer-masks';
import { toTrainable } from '../../../lib/training/models/model';
import { expectClose } from '../closeness';
import { settings } from '../problem';

const L = tf.layers;
const chain = (...layers) => tf.sequential({ layers });
const valuesOf = (tensors) => [tensors].flat().flatMap((tensor) => [...tensor.dataSync()]);
const variablesOf = (model) => model.variables ?? model.weights.map((weight) => weight.read());

function graph(shapes, make) {
  const inputs = shapes.map((shape) => tf.input({ shape }));
  return tf.model({ inputs, outputs: make(...inputs) });
}

/** Of one noiseless, unclipped step on one row, for every weight. */
async function gradientOf(model, data, loss = 'meanSquaredError') {
  const variables = variablesOf(model);
  const before = valuesOf(variables);
  const privacy = { noiseMultiplier: 0, clipNorm: 1e4 };
  const optimizer = tf.train.sgd(1);
  await train(model, data, settings({ loss, optimizer, batchSize: 1, steps: 1, privacy }));
  return valuesOf(variables).map((value, i) => before[i] - value);
}

function custom(call, { shape = (input) => input, ...members } = {}) {
  class Own extends L.Layer {
    static className = 'Own';
    override computeOutputShape = shape;
    override call(inputs, kwargs) {
      return tf.tidy(() => call.call(this, [inputs].flat()[0], kwargs));
    }
  }
  return Object.assign(new Own({}), members);
}

describe('masks', () => {
  const TOKENS = [1, 2, 1, 2, 0, 0];
  const REAL = [1, 1, 1, 1, 0, 0];
  const OTHER = [1, 0, 1, 1, 1, 0];
  const embedding = (options = {}) =>
    L.embedding({ inputDim: 3, outputDim: 2, inputLength: 6, maskZero: true, ...options });
  const reshape = (...targetShape) => L.reshape({ targetShape });
  const conv = (options = {}) => ({ filters: 2, kernelSize: 3, padding: 'same', ...options });
  const lstm = (options = {}) => L.lstm({ units: 2, returnSequences: true, ...options });
  const dense = () => L.dense({ units: 3 });
  const nested = (...layers) => graph([[6, 2]], (x) => layers.reduce((y, f) => f.apply(y), x));
  const [image, volume] = [() => reshape(6, 1, 2), () => reshape(6, 1, 1, 2)];

  /** The masks of a model whose outputs must be those of `predict`. */
  function masksOf(model, ...rows) {
    return tf.tidy(() => {
      const inputs = rows.map((row) => tf.tensor([row]));
      const { outputs, masks, unmasked } = toTrainable(model).predict(
        inputs,
        () => undefined,
        false,
      );
      expectClose(valuesOf(outputs), valuesOf(model.predict(inputs)));
      return outputs.map((_, i) => (unmasked![i] ? 'lost' : masks[i]?.arraySync()[0]));
    });
  }

  const IN_PLACE = {
    activation: { activation: 'tanh' },
    alphaDropout: { rate: 0.5 },
    batchNormalization: { trainable: false },
    dense: { units: 3 },
    dropout: { rate: 0.5 },
    elu: {},
    gaussianDropout: { rate: 0.5 },
    gaussianNoise: { stddev: 1 },
    gru: { units: 2, returnSequences: true },
    layerNormalization: {},
    leakyReLU: {},
    masking: {},
    prelu: {},
    reLU: {},
    rescaling: { scale: 2 },
    simpleRNN: { units: 2, returnSequences: true },
    spatialDropout1d: { rate: 0.5 },
    thresholdedReLU: {},
  };
  const HALVED = [1, 1, 0];
  const DOUBLED = REAL.flatMap((real) => [real, real]);
  const column = (mask) => mask.map((real) => [real]);

  // prettier-ignore
  const CHAINS = [
    ...Object.entries(IN_PLACE).map(([kind, options]) => [kind, () => [L[kind](options)], REAL]),
    ['a softmax over positions', () => [L.dense({ units: 1 }), L.flatten(), L.softmax()], REAL],
    ['flatten', () => [L.flatten()], DOUBLED],
    ['flatten, channels first', () => [L.flatten({ dataFormat: 'channelsFirst' })], [...REAL, ...REAL]],
    ['flatten and dense', () => [L.flatten(), L.dense({ units: 6 })], undefined],
    ['flatten, reshape and dense', () => [L.flatten(), reshape(6, 2), dense()], DOUBLED.filter((_, i) => i % 2)],
    ['reshape', () => [reshape(3, 4)], [[1, 1, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0]]],
    ['permute', () => [L.permute({ dims: [2, 1] })], [REAL, REAL]],
    ['dense over time', () => [L.permute({ dims: [2, 1] }), L.dense({ units: 6 })], undefined],
    ['repeatVector', () => [L.flatten(), L.repeatVector({ n: 2 })], [DOUBLED, DOUBLED]],
    ['conv1d', () => [L.conv1d(conv())], REAL],
    ['conv1d, strided', () => [L.conv1d(conv({ strides: 2 }))], HALVED],
    ['conv1d, valid', () => [L.conv1d(conv({ padding: 'valid' }))], [1, 1, 0, 0]],
    ['conv1d, dilated', () => [L.conv1d(conv({ padding: 'valid', kernelSize: 2, dilationRate: 3 }))], [1, 0, 0]],
    ['conv2d', () => [image(), L.conv2d(conv())], REAL],
    ['conv2d with positions as channels', () => [image(), L.conv2d(conv({ dataFormat: 'channelsFirst' }))], undefined],
    ['conv3d', () => [volume(), L.conv3d(conv())], REAL],
    ['separableConv2d', () => [image(), L.separableConv2d(conv())], REAL],
    ['depthwiseConv2d', () => [image(), L.depthwiseConv2d(conv())], REAL],
    ['conv2dTranspose', () => [image(), L.conv2dTranspose(conv({ strides: 2 }))], DOUBLED],
    ['conv2dTranspose, valid', () => [image(), L.conv2dTranspose(conv({ padding: 'valid' }))], 'lost'],
    ['conv3dTranspose', () => [volume(), L.conv3dTranspose(conv())], REAL],
    ...['max', 'average'].flatMap((how) => [
      [`${how}Pooling1d`, () => [L[`${how}Pooling1d`]({ poolSize: 2 })], HALVED],
      [`${how}Pooling2d`, () => [image(), L[`${how}Pooling2d`]({ poolSize: [2, 1] })], HALVED],
      [`${how}Pooling3d`, () => [volume(), L[`${how}Pooling3d`]({ poolSize: [2, 1, 1] })], HALVED],
    ]),
    ['a pool as long as the sequence', () => [L.maxPooling1d({ poolSize: 6 })], undefined],
    ...['Max', 'Average'].flatMap((how) => [
      [`global${how}Pooling1d`, () => [L[`global${how}Pooling1d`]({}), L.dense({ units: 6 })], undefined],
      [`global${how}Pooling2d`, () => [image(), L[`global${how}Pooling2d`]({})], undefined],
    ]),
    ['pooling over features', () => [L.permute({ dims: [2, 1] }), L.globalMaxPooling1d({})], REAL],
    ['cropping2D', () => [image(), L.cropping2D({ cropping: [[2, 1], [0, 0]] })], HALVED],
    ['upSampling2d', () => [image(), L.upSampling2d({})], DOUBLED],
    ['zeroPadding2d across', () => [image(), L.zeroPadding2d({ padding: [0, 1] })], REAL],
    ['zeroPadding2d along', () => [image(), L.zeroPadding2d({ padding: [1, 0] })], 'lost'],
    ['zeroPadding2d and a classifier', () => [image(), L.zeroPadding2d({}), L.flatten(), dense()], undefined],
    ['lstm', () => [L.leakyReLU(), lstm()], REAL],
    ['lstm, last step', () => [L.leakyReLU(), lstm({ returnSequences: false, units: 6 })], undefined],
    ['lstm, backwards', () => [lstm({ goBackwards: true })], REAL.toReversed()],
    ['stacked cells', () => [L.rnn({ cell: [L.gruCell({ units: 2 }), L.lstmCell({ units: 2 })], returnSequences: true })], REAL],
    ['bidirectional', () => [L.bidirectional({ layer: lstm() })], REAL],
    ['bidirectional, backwards', () => [L.bidirectional({ layer: lstm({ goBackwards: true }) })], REAL.toReversed()],
    ['timeDistributed', () => [L.elu(), L.timeDistributed({ layer: dense() })], REAL],
    ['a nested model', () => [nested(L.leakyReLU(), lstm()), dense()], REAL],
    ['a nested Sequential', () => [chain(L.dense({ units: 2, inputShape: [6, 2] })), dense()], REAL],
    ['a custom layer', () => [custom((x) => x.square())], REAL],
    ['custom attention', () => [custom((x) => x.matMul(x, false, true).softmax().matMul(x))], REAL],
    ['a custom score', () => [custom((x) => x.sum(2), { shape: ([n, t]) => [n, t] })], REAL],
    ['custom pooling', () => [custom((x) => x.mean(1), { shape: ([n, , d]) => [n, d] })], undefined],
    ['custom pooling of a square', () => [L.dense({ units: 6 }), custom((x) => x.mean(1), { shape: ([n]) => [n, 6] })], Array(6).fill(1)],
    ['a custom reversal', () => [custom((x) => x.reverse(1))], 'lost'],
    ['a custom crop', () => [custom((x) => x.slice([0, 1]), { shape: ([n]) => [n, 5, 2] })], 'lost'],
    ['supportsMasking', () => [L.elu(), custom((x) => x.square(), { supportsMasking: true })], REAL],
    ['computeMask', () => [L.elu(), custom((x) => x.reverse(1), { supportsMasking: true, computeMask: (_, masks) => masks?.[0]?.reverse(1) })], REAL.toReversed()],
    ['computeMask of null', () => [custom((x) => x.square(), { supportsMasking: true, computeMask: () => null })], undefined],
  ];

  test.each(CHAINS)('through %s', (_, layers, expected) => {
    expect(masksOf(chain(embedding(), ...layers()), TOKENS)).toEqual([expected]);
  });

  const BOTH = [1, 0, 1, 1, 0, 0];
  // prettier-ignore
  const GRAPHS = [
    ...['add', 'average', 'maximum', 'minimum', 'multiply', 'concatenate'].map((kind) => [kind, (a, b) => L[kind]().apply([a, b]), [BOTH]]),
    ['concatenate in time', (a, b) => L.concatenate({ axis: 1 }).apply([a, b]), [[...REAL, ...OTHER]]],
    ['add with a pooled input', (a, b) => L.add().apply([L.globalMaxPooling1d({}).apply(a), b]), [OTHER]],
    ['dot', (a, b) => L.dot({ axes: 2 }).apply([a, b]), [REAL.map((real) => OTHER.map((other) => real * other))]],
    ['attention by dot', (a, b) => L.dot({ axes: [2, 1] }).apply([L.dot({ axes: 2 }).apply([a, b]), b]), [REAL]],
    ['a shared layer', (a, b) => { const layer = L.elu(); return [layer.apply(a), layer.apply(b)]; }, [REAL, OTHER]],
    ['returnState', (a, b) => [...(lstm({ returnState: true }).apply(a)), b], [REAL, undefined, undefined, OTHER]],
    ['two directions apart', (a, b) => [...(L.bidirectional({ layer: lstm(), mergeMode: null }).apply(a)), b], [REAL, REAL, OTHER]],
    ['an initial state', (a, b) => lstm().apply(b, { initialState: (lstm({ returnState: true }).apply(a)).slice(1) }), [OTHER]],
  ];

  test.each(GRAPHS)('of two inputs, through %s', (_, make, expected) => {
    const shared = embedding();
    const model = graph([[6], [6]], (a, b) => make(shared.apply(a), shared.apply(b)));
    expect(masksOf(model, TOKENS, OTHER)).toEqual(expected);
  });

  test('that start within a nested model, a wrapper or a custom layer', () => {
    const within = graph([[6]], (x) => lstm().apply(chain(embedding()).apply(x)));
    expect(masksOf(within, OTHER)).toEqual([OTHER]);
    const wrapped = chain(L.timeDistributed({ layer: embedding(), inputShape: [2, 6] }));
    expect(masksOf(wrapped, [TOKENS, OTHER])).toEqual([[REAL, OTHER]]);
    const table = embedding();
    const owner = custom((x) => (table.apply(x) as tf.Tensor).add(1), {
      table,
      shape: (shape) => [...shape, 2],
    });
    table.apply(tf.ones([1, 6]));
    const holding = graph([[6]], (x) => dense().apply(owner.apply(x)));
    expect(masksOf(holding, OTHER)).toEqual([OTHER]);
  });

  test('in a model of a class that has its own call', () => {
    class Own extends tf.Sequential {
      override call(inputs, kwargs) {
        return super.call(inputs, kwargs);
      }
    }
    expect(masksOf(new Own({ layers: [embedding(), L.elu()] }), OTHER)).toEqual([OTHER]);
  });

  test('over sentences of words, and over frames', () => {
    const words = embedding({ inputLength: [2, 6] });
    const sentences = chain(words, L.timeDistributed({ layer: L.globalMaxPooling1d({}) }));
    expect(masksOf(sentences, [OTHER, Array(6).fill(0)])).toEqual([[1, 0]]);
    const frames = chain(
      L.masking({ inputShape: [2, 1, 1, 1] }),
      L.convLstm2d({ ...conv(), returnSequences: true }),
    );
    expect(masksOf(frames, [[[[3]]], [[[0]]]])).toEqual([column(column([1, 0]))]);
  });

  test('follow the values through any reshapes and permutations', () => {
    const step = fc.tuple(fc.shuffledSubarray([2, 2, 3], { minLength: 3 }), fc.nat(3), fc.nat(2));
    const row = fc.array(fc.nat(2), { minLength: 6, maxLength: 6 });
    fc.assert(
      fc.property(fc.array(step, { maxLength: 3 }), row, (steps, tokens) => {
        const layers = steps.flatMap(([[a, b, c], split, turn]) => {
          const shape = [
            [a, b, c],
            [a * b, c],
            [a, b * c],
            [a, 1, b * c],
          ][split];
          const dims = shape.map((_, axis) => 1 + ((axis + turn) % shape.length));
          return [reshape(...shape), L.permute({ dims })];
        });
        const table = embedding({ weights: [tf.tensor([0, 0, 1, 1, 1, 1], [3, 2])] });
        const model = chain(table, ...layers);
        const values = valuesOf(model.predict(tf.tensor([tokens])));
        const mask = masksOf(model, tokens).flat(4);
        expect(values.map((_, i) => mask[Math.floor((i * mask.length) / 12)])).toEqual(values);
      }),
      { seed: 1, numRuns: 40 },
    );
  });

  test('have a rule for every layer that TensorFlow.js registers', () => {
    const { classNameMap } = tf.serialization.SerializationMap.getMap();
    const unruled = Object.entries(classNameMap)
      .filter(([, [{ prototype }]]) => prototype instanceof L.Layer)
      .filter(([, [{ prototype }]]) => !(kindOf(prototype)! in MASK_RULES))
      .map(([name]) => name);
    const runByParts = ['Functional', 'InputLayer', 'Model', 'Sequential', 'TimeDistributed'];
    const cells = ['ConvLSTM2DCell', 'GRUCell', 'LSTMCell', 'SimpleRNNCell', 'StackedRNNCells'];
    expect(unruled.sort()).toEqual([...runByParts, ...cells].sort());
  });

  const ones = () => embedding({ outputDim: 1, inputLength: 3, embeddingsInitializer: 'ones' });
  const data = () => ({ x: tf.tensor([[1, 2, 0]]), y: tf.fill([1, 3, 1], 2) });

  test.each([
    ['leakyReLU', () => [L.leakyReLU()]],
    ['flatten', () => [L.flatten()]],
    ['a custom layer', () => [custom((x) => x.abs())]],
    ['a masking layer', () => [L.masking({ maskValue: 7 }), L.elu()]],
  ])('keep padding out of training, after %s', async (_, layers) => {
    expectClose(await gradientOf(chain(ones(), ...layers()), data()), [0, -1, -1]);
  });

  test('that are lost need data.mask', async () => {
    const model = chain(
      ones(),
      custom((x) => x.reverse(1), { name: 'mirror' }),
    );
    await expect(gradientOf(model, data())).rejects.toThrow(/"mirror".*data\.mask/);
    expectClose(await gradientOf(model, { ...data(), mask: tf.tensor([[0, 1, 1]]) }), [0, -1, -1]);
  });
});

describe('a final activation', () => {
  const head = (activation?, units = 2) =>
    L.dense({ units, inputShape: [1], useBias: false, kernelInitializer: 'zeros', activation });
  const x = tf.ones([1, 1]);

  test('is set aside before a reshape', async () => {
    const model = chain(head('softmax'), L.reshape({ targetShape: [1, 2] }));
    const gradient = await gradientOf(model, { x, y: tf.zeros([1, 1]) }, 'softmaxCrossEntropy');
    expectClose(gradient, [-0.5, 0.5]);
  });

  test.each(['softmax', 'sigmoid'])('is set aside in a function: %s', async (link) => {
    const w = tf.variable(tf.zeros([1, 2]));
    const model = { variables: [w], apply: (row) => tf.tidy(() => tf[link](row.matMul(w))) };
    const gradient = await gradientOf(model, { x, y: tf.tensor([[1, 0]]) }, `${link}CrossEntropy`);
    expectClose(gradient, link === 'softmax' ? [-0.5, 0.5] : [-0.25, 0.25]);
  });

  test('is set aside in layers that another model has too', async () => {
    const { layers } = chain(
      head(),
      L.dense({ units: 2, kernelInitializer: 'identity', activation: 'softmax' }),
    );
    const gradient = await gradientOf(
      chain(...layers),
      { x, y: tf.zeros([1]) },
      'softmaxCrossEntropy',
    );
    expectClose(gradient, [-0.5, 0.5, 0, 0, 0, 0, -0.5, 0.5]);
  });

  const through =
    (...makers) =>
    (input) =>
      makers.reduce((y, make) => make().apply(y), input);
  const act = (activation) => () => L.activation({ activation });
  const shaped =
    (...targetShape) =>
    () =>
      L.reshape({ targetShape });
  const swap = () => L.permute({ dims: [2, 1] });
  const twice = (make, merge) => (y) => merge.apply([make().apply(y), make().apply(y)]);

  /** What a loss is given for logits of shape [2, 3], in a trace of training and then for real. */
  function given(link, tail) {
    const gain = () => L.dense({ units: 3, kernelInitializer: 'identity' });
    const model = graph([[2, 3]], (input) => tail(gain().apply(input)));
    const { predict } = toTrainable(model);
    const run = (inputs, training = true) => predict(inputs, () => link, training).outputs;
    trace(run, [{ shape: [1, 2, 3], dtype: 'float32' }]);
    const input = tf.tensor([0, 1, 2, 4, 3, -1], [1, 2, 3]);
    const before = tf.memory().numTensors;
    const [output] = run([input], false);
    expect(tf.memory().numTensors).toBe(before + 1);
    return { output, predicted: model.predict(input) as tf.Tensor };
  }

  // prettier-ignore
  test.each([
    ['softmax', 'identities', through(act('softmax'), act('linear'), () => L.dropout({ rate: 0 }))],
    ['softmax', 'a reshape', through(act('softmax'), shaped(2, 1, 3))],
    ['softmax', 'two permutations', through(act('softmax'), swap, swap)],
    ['softmax', 'flatten and back', through(act('softmax'), () => L.flatten(), shaped(2, 3))],
    ['softmax', 'a softmax layer', through(() => L.softmax({ axis: -1 }), shaped(1, 2, 3))],
    ['softmax', 'timeDistributed', through(() => L.timeDistributed({ layer: chain(L.softmax({ inputShape: [3] })) }))],
    ['softmax', 'a nested model', through(() => graph([[2, 3]], through(act('softmax'), swap)), swap)],
    ['softmax', 'joined positions', twice(act('softmax'), L.concatenate({ axis: 1 }))],
    ['softmax', 'a custom layer', through(() => custom((y) => y.softmax().reverse(1)))],
    ['softmax', 'a simple RNN', through(() => L.simpleRNN({ units: 2, activation: 'softmax' }))],
    ['sigmoid', 'flatten', through(act('sigmoid'), swap, () => L.flatten())],
    ['sigmoid', 'a convolution', through(() => L.conv1d({ filters: 2, kernelSize: 1, activation: 'sigmoid' }), swap)],
    ['sigmoid', 'joined heads', twice(() => L.dense({ units: 1, activation: 'sigmoid' }), L.concatenate())],
    ['sigmoid', 'repeatVector', through(act('sigmoid'), () => L.flatten(), () => L.repeatVector({ n: 2 }))],
  ])('%s is set aside exactly: %s', (link, _, tail) => {
    const { output, predicted } = given(link, tail);
    expectClose(valuesOf(tf[link](output)), valuesOf(predicted));
  });

  // prettier-ignore
  test.each([
    ['softmax', 'a hidden sigmoid', through(act('sigmoid'), () => L.dense({ units: 2 }))],
    ['softmax', 'logSoftmax', through(act('logSoftmax'))],
    ['softmax', 'the logarithm of a softmax', through(act('softmax'), () => custom((y) => y.log()))],
    ['softmax', 'an LSTM', through(() => L.lstm({ units: 2, recurrentActivation: 'sigmoid' }))],
    ['softmax', 'attention', through(() => custom((y) => y.matMul(y, false, true).softmax().matMul(y)))],
    ['sigmoid', 'a GRU', through(() => L.gru({ units: 2 }))],
    ['sigmoid', 'swish', through(act('swish'))],
    ['sigmoid', 'a sigmoid that bounds them', through(act('sigmoid'), () => L.rescaling({ scale: 8, offset: -4 }))],
  ])('logits for %s are left alone after %s', (link, _, tail) => {
    const { output, predicted } = given(link, tail);
    expectClose(valuesOf(output), valuesOf(predicted));
  });

  // prettier-ignore
  test.each([
    ['softmax', 'dropout', through(act('softmax'), () => L.dropout({ rate: 0.5 }))],
    ['softmax', 'flatten', through(act('softmax'), () => L.flatten())],
    ['softmax', 'other classes', through(act('softmax'), shaped(3, 2))],
    ['softmax', 'a permutation', through(shaped(6, 1), () => L.dense({ units: 6, activation: 'softmax' }), swap)],
    ['softmax', 'joined classes', twice(act('softmax'), L.concatenate())],
    ['softmax', 'an ensemble', twice(act('softmax'), L.average())],
    ['softmax', 'a mixture', through(() => custom((y) => y.matMul(y, false, true).softmax().matMul(y.softmax())))],
    ['softmax', 'exp of logSoftmax', through(act('logSoftmax'), () => custom((y) => y.exp()))],
    ['sigmoid', 'where', through(() => custom((y) => tf.where(y.greater(0), y.sigmoid(), 0)))],
    ['softmax', 'pooling', through(act('softmax'), () => L.globalAveragePooling1d({}))],
    ['softmax', 'two axes', through(() => L.softmax({ axis: [1, 2] }))],
    ['softmax', 'sigmoid', through(act('sigmoid'))],
    ['sigmoid', 'softmax', through(act('softmax'), swap)],
    ['sigmoid', 'logSoftmax', through(act('logSoftmax'), swap)],
    ['sigmoid', 'hardSigmoid', through(act('hardSigmoid'))],
    ['sigmoid', 'noise', through(act('sigmoid'), () => L.gaussianNoise({ stddev: 1 }))],
    ['sigmoid', 'a product', twice(act('sigmoid'), L.multiply())],
    ['sigmoid', 'its complement', through(act('sigmoid'), () => custom((y) => tf.sub(1, y)))],
    ['sigmoid', 'a masking layer', through(act('sigmoid'), () => L.masking())],
    ['sigmoid', 'logits beside it', (y) => L.concatenate().apply([y, act('sigmoid')().apply(y)])],
    ['sigmoid', 'an LSTM', through(() => L.lstm({ units: 2, activation: 'sigmoid' }))],
  ])('%sCrossEntropy is refused with %s', (link, _, tail) => {
    expect(() => given(link, tail)).toThrow(/CrossEntropy needs logits, but the layer "/);
  });
});

describe('penalties, constraints and frozen weights', () => {
  const l2 = () => tf.regularizers.l2({ l2: 0.5 });
  const unit = (options = {}) =>
    L.dense({ units: 1, inputShape: [1], useBias: false, kernelInitializer: 'ones', ...options });
  const zeros = { x: tf.zeros([1, 1]), y: tf.zeros([1, 1]) };

  test('L2 in a nested Sequential pulls', async () => {
    const model = chain(unit(), chain(unit({ kernelRegularizer: l2() })));
    expectClose(await gradientOf(model, zeros), [0, 1]);
  });

  test('a layer that is used twice is penalised once', async () => {
    const layer = unit({ kernelRegularizer: l2() });
    const model = graph([[1]], (x) => layer.apply(layer.apply(x)));
    expectClose(await gradientOf(model, zeros), [1]);
  });

  const window = { filters: 1, kernelSize: 1 };
  const recurrent = ['kernel', 'recurrent', 'bias'];
  // prettier-ignore
  const OWNERS = [
    ['dense', [2], ['kernel', 'bias'], (o) => L.dense({ units: 2, ...o })],
    ['embedding', [2], ['embeddings'], (o) => L.embedding({ inputDim: 2, outputDim: 2, ...o })],
    ['prelu', [2], ['alpha'], (o) => L.prelu(o)],
    ['conv1d', [2, 2], ['kernel', 'bias'], (o) => L.conv1d({ ...window, ...o })],
    ...['conv2d', 'conv2dTranspose'].map((kind) => [kind, [2, 2, 2], ['kernel', 'bias'], (o) => L[kind]({ ...window, ...o })]),
    ...['conv3d', 'conv3dTranspose'].map((kind) => [kind, [2, 2, 2, 2], ['kernel', 'bias'], (o) => L[kind]({ ...window, ...o })]),
    ['depthwiseConv2d', [2, 2, 2], ['depthwise', 'bias'], (o) => L.depthwiseConv2d({ kernelSize: 1, ...o })],
    ['separableConv2d', [2, 2, 2], ['depthwise', 'pointwise', 'bias'], (o) => L.separableConv2d({ ...window, ...o })],
    ...['simpleRNN', 'gru', 'lstm'].map((kind) => [kind, [2, 2], recurrent, (o) => L[kind]({ units: 2, ...o })]),
    ['convLstm2d', [2, 2, 2, 2], recurrent, (o) => L.convLstm2d({ ...window, ...o })],
    ['stacked cells', [2, 2], recurrent, (o) => L.rnn({ cell: [L.gruCell({ units: 2, ...o }), L.lstmCell({ units: 2, ...o })] })],
    ['bidirectional', [2, 2], recurrent, (o) => L.bidirectional({ layer: L.gru({ units: 2, ...o }) })],
    ['timeDistributed', [2, 2, 2], recurrent, (o) => L.timeDistributed({ layer: chain(L.gru({ units: 2, inputShape: [2, 2], ...o })) })],
    ['layerNormalization', [2], ['gamma', 'beta'], (o) => L.layerNormalization(o)],
  ];

  test.each(OWNERS)(
    'every weight of %s is penalised and constrained',
    (kind, shape, names, make) => {
      const options = names.flatMap((name) => [
        [`${name}Regularizer`, l2()],
        [`${name}Constraint`, tf.constraints.nonNeg()],
      ]);
      const inner = graph([shape], (x) => make(Object.fromEntries(options)).apply(x));
      const model = toTrainable(graph([shape], (x) => inner.apply(x)));
      model.variables.forEach((variable) => variable.assign(tf.fill(variable.shape, -3)));
      const count = valuesOf(model.variables).length;
      expect(valuesOf(Object.values(model.penaltyGradients!()))).toEqual(Array(count).fill(-3));
      const projected = valuesOf(model.projections().map(([, value]) => value));
      expectClose(projected, Array(kind === 'layerNormalization' ? 0 : count).fill(0));
    },
  );

  test.each([
    [tf.constraints.maxNorm({ maxValue: 1 }), [0.6, 0.8]],
    [tf.constraints.maxNorm({ maxValue: 2, axis: 1 }), [2, 2]],
    [tf.constraints.unitNorm({}), [0.6, 0.8]],
    [tf.constraints.minMaxNorm({ minValue: 10, maxValue: 20, rate: 0.2 }), [3.6, 4.8]],
  ])('constraint %# takes [3, 4] to its definition', (kernelConstraint, expected) => {
    const model = chain(unit({ inputShape: [2], kernelConstraint }));
    variablesOf(model)[0].assign(tf.tensor([[3], [4]]));
    expectClose(valuesOf(toTrainable(model).projections()[0][1]), expected);
  });

  test("a custom layer's penalty on its weights pulls, with a constant in it", async () => {
    const [first, anchor] = [unit(), tf.scalar(4)];
    const model = chain(first);
    model.addLoss(() => variablesOf(first)[0].sub(anchor).square().sum());
    expectClose(await gradientOf(model, zeros), [-6]);
  });

  const stashing = (keep) => () => {
    const layer = custom((x) => ((layer.seen = keep(x.square())), x.clone()));
    layer.addLoss(() => layer.seen.sum());
    return layer;
  };
  const adding = (wrap) => () =>
    custom(function (this: tf.layers.Layer, x) {
      this.addLoss(wrap(x));
      return x.clone();
    });

  test.each([
    ['addLoss of a function', adding((x) => () => x.sum())],
    ['addLoss of a tensor', adding((x) => x.sum())],
    ['a kept activation', stashing(tf.keep)],
    ['an activation that is disposed', stashing((x) => x)],
    [
      'an activityRegularizer',
      () => L.timeDistributed({ layer: L.dense({ units: 1, activityRegularizer: l2() }) }),
    ],
  ])('%s is refused', async (_, make) => {
    const layer = make();
    const model = chain(unit({ inputShape: [1, 1] }), layer);
    const { length } = layer.losses;
    const attempt = gradientOf(model, { x: tf.ones([1, 1, 1]), y: tf.ones([1, 1, 1]) });
    await expect(attempt).rejects.toThrow(UnsupportedModelError);
    await expect(attempt).rejects.toThrow(/The layer ".*another output/);
    expect(layer.losses).toHaveLength(length);
  });

  const constrainedBy = (apply, ...layers) => {
    const model = chain(unit(), ...layers);
    Object.assign(model.weights[0], { constraint: { apply } });
    return model;
  };

  test.each([tf.keep, (x) => x])(
    'a constraint that reads an activation is refused: %#',
    async (keep) => {
      const layer = custom((x) => ((layer.seen = keep(x.square())), x.clone()));
      const model = constrainedBy((weights) => weights.add(layer.seen), layer);
      await expect(gradientOf(model, zeros)).rejects.toThrow(/constraint on .* only weights/);
    },
  );

  test.each([true, false])('a constraint may keep a state, made early: %s', async (early) => {
    let last = early ? tf.variable(tf.zeros([1, 1])) : undefined;
    const model = constrainedBy((weights) => {
      last ??= tf.variable(tf.zeros([1, 1]));
      last.assign(weights.mul(2));
      return tf.fill([1, 1], last.dataSync()[0]);
    });
    expectClose(await gradientOf(model, zeros), [-1]);
  });

  const gru = (options = {}) => L.gru({ units: 1, returnSequences: true, ...options });
  const spread = (options = {}) => L.timeDistributed({ layer: L.dense({ units: 1 }), ...options });
  const both = (options = {}) => L.bidirectional({ layer: gru(), ...options });
  const frozen = (layer) => Object.assign(layer, { trainable: false });
  const around = (layer) => graph([[2, 1]], (x) => layer.apply(x));
  const withHead = (layer) =>
    graph([[2, 1]], (x) =>
      unit().apply(
        unit().apply(L.globalMaxPooling1d({}).apply(L.dense({ units: 1 }).apply(layer.apply(x)))),
      ),
    );
  const learning = (model, layer) =>
    variablesOf(layer).filter((variable) => toTrainable(model).variables.includes(variable));

  // prettier-ignore
  test.each([
    ['a wrapped layer', () => spread({ layer: L.dense({ units: 1, trainable: false }) }), undefined],
    ['a wrapper, by its property', both, frozen],
    ['the layer given to bidirectional', both, ({ layer }) => frozen(layer)],
    ['a cell', gru, ({ cell }) => frozen(cell)],
    ['stacked cells', () => L.rnn({ cell: [L.gruCell({ units: 1 })], returnSequences: true, trainable: false }), undefined],
    ['a nested model', () => around(both()), frozen],
    ['a wrapper in a nested model', () => around(both({ trainable: false })), undefined],
    ['a wrapper around a model', () => spread({ layer: chain(unit()), trainable: false }), undefined],
  ])('%s is frozen', (_, make, freeze) => {
    const layer = make();
    const model = withHead(layer);
    freeze?.(layer);
    expect(layer.weights).not.toEqual([]);
    expect(learning(model, layer)).toEqual([]);
  });

  test.each([
    ['timeDistributed', spread],
    ['bidirectional', both],
  ])('%s with trainable: false stays, until it is unfrozen', async (_, make) => {
    const layer = make({ trainable: false });
    const model = withHead(layer);
    const before = valuesOf(variablesOf(layer));
    await gradientOf(model, { x: tf.ones([1, 2, 1]), y: tf.fill([1, 1], 9) });
    expect(valuesOf(variablesOf(layer))).toEqual(before);
    expect(layer.getConfig().trainable).toBe(false);
    layer.trainable = true;
    expect(learning(model, layer)).toHaveLength(layer.weights.length);
  });

  test('a frozen wrapper stays so once loaded', async () => {
    const saved = withHead(frozen(both())).toJSON(null, false);
    const model = await tf.models.modelFromJSON({ modelTopology: saved });
    expect(learning(model, model.layers[1])).toEqual([]);
  });

  test('a layer that is frozen in one place is frozen in all', () => {
    const layer = gru();
    const base = around(layer);
    const model = graph([[2, 1]], (x) => L.dense({ units: 1 }).apply(layer.apply(base.apply(x))));
    frozen(base);
    expect(learning(model, layer)).toEqual([]);
  });

  test('building a Sequential unfreezes nothing, and frozen weights are not projected', () => {
    const first = unit({ kernelConstraint: 'unitNorm' });
    const model = chain(first, unit());
    frozen(first.weights[0]);
    expect(learning(model, first)).toEqual([]);
    expect(toTrainable(model).projections()).toEqual([]);
  });
});

test('a random width is refused, even where two draws agree', () => {
  const layer = L.randomWidth({ factor: 0.01 });
  const run = ([x]) => [layer.apply(x) as tf.Tensor];
  expect(() => trace(run, [{ shape: [1, 4, 4, 1], dtype: 'float32' }])).toThrow(/new shape/);
});
