import * as tf from '@tensorflow/tfjs';
import { cnn } from '../../../examples/models/cnn';
import { transformer } from '../../../examples/models/transformer';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { UnsupportedModelError } from '../../../lib/base/errors';
import { groupNormalization } from '../../../lib/tfjs/layers/group-normalization';
import { currentObserver } from '../../../lib/tfjs/tracing/engine';
import { expectMatchesLoop, onBackend, probeLoss, randint, randn, randomise } from './reference';

const L = tf.layers;
const [VECTOR, SEQUENCE, IMAGE, VOLUME] = [[6], [5, 4], [6, 5, 4], [4, 4, 3, 2]];
const recurrent = { units: 3, recurrentInitializer: 'glorotUniform' };
const convolution = { filters: 3, kernelSize: 2 };

/** For each factory in tf.layers: the shape of one input, and the layer's settings. */
const SUPPORTED = {
  activation: [VECTOR, { activation: 'softsign' }],
  elu: [VECTOR, {}],
  leakyReLU: [VECTOR, {}],
  prelu: [IMAGE, { sharedAxes: [1] }],
  reLU: [VECTOR, { maxValue: 1 }],
  softmax: [SEQUENCE, { axis: -1 }],
  dense: [SEQUENCE, { units: 3, activation: 'relu' }],
  conv1d: [SEQUENCE, { ...convolution, padding: 'same' }],
  conv2d: [IMAGE, { ...convolution, strides: [2, 1], padding: 'same', activation: 'relu' }],
  conv2dTranspose: [IMAGE, { ...convolution, strides: 2 }],
  conv3d: [VOLUME, { ...convolution, padding: 'same' }],
  depthwiseConv2d: [IMAGE, { kernelSize: 3, depthMultiplier: 2, padding: 'same' }],
  separableConv2d: [IMAGE, convolution],
  cropping2D: [IMAGE, { cropping: 1 }],
  upSampling2d: [[4, 4, 3], { size: [2, 2], interpolation: 'bilinear' }],
  zeroPadding2d: [IMAGE, { padding: [1, 2] }],
  flatten: [IMAGE, {}],
  permute: [IMAGE, { dims: [3, 1, 2] }],
  repeatVector: [VECTOR, { n: 3 }],
  reshape: [VECTOR, { targetShape: [2, 3] }],
  rescaling: [IMAGE, { scale: 0.5, offset: 1 }],
  layerNormalization: [SEQUENCE, {}],
  averagePooling1d: [SEQUENCE, { poolSize: 2 }],
  averagePooling2d: [IMAGE, { poolSize: 2, strides: 1 }],
  averagePooling3d: [VOLUME, { poolSize: 2 }],
  maxPooling1d: [SEQUENCE, { poolSize: 2 }],
  maxPooling2d: [IMAGE, { poolSize: 3, strides: 2, padding: 'same' }],
  maxPooling3d: [VOLUME, { poolSize: 2, strides: 1 }],
  globalAveragePooling1d: [SEQUENCE, {}],
  globalAveragePooling2d: [IMAGE, {}],
  globalMaxPooling1d: [SEQUENCE, {}],
  globalMaxPooling2d: [IMAGE, {}],
  simpleRNN: [SEQUENCE, { ...recurrent, goBackwards: true }],
  gru: [SEQUENCE, { ...recurrent, returnSequences: true }],
  lstm: [SEQUENCE, recurrent],
  convLstm2d: [VOLUME, { ...convolution, filters: 2, recurrentInitializer: 'glorotUniform' }],
  rnn: [
    SEQUENCE,
    () => ({
      cell: L.stackedRNNCells({
        cells: [L.simpleRNNCell(recurrent), L.gruCell(recurrent), L.lstmCell(recurrent)],
      }),
    }),
  ],
  bidirectional: [SEQUENCE, () => ({ layer: L.lstm({ ...recurrent, returnSequences: true }) })],
  timeDistributed: [SEQUENCE, () => ({ layer: L.dense({ units: 2 }) })],
};
const MERGES = {
  add: {},
  average: {},
  concatenate: {},
  maximum: {},
  minimum: {},
  multiply: {},
  dot: { axes: 1 },
};
const REFUSED = {
  batchNormalization: [IMAGE, {}, /BatchNormalization.*groupNormalization/],
  // Inside a model, TensorFlow.js itself cannot differentiate or even run these.
  resizing: [IMAGE, { height: 9, width: 7 }, /Resizing/],
  randomWidth: [IMAGE, { factor: 0.5, seed: 1 }, /RandomWidth|same on two calls/],
};
/** Covered by other tests: inside the layers above, below, in randomness.test.ts or in test/tfjs/gradients. */
// prettier-ignore
const ELSEWHERE = [
  'inputLayer', 'conv3dTranspose', 'centerCrop', 'thresholdedReLU', 'masking', 'embedding', 'categoryEncoding', 'simpleRNNCell', 'gruCell', 'lstmCell', 'convLstm2dCell', 'stackedRNNCells',
  'dropout', 'spatialDropout1d', 'gaussianNoise', 'gaussianDropout', 'alphaDropout',
];

/** The layer behind a trainable one, so that the gradient has to pass through it. */
function modelAround(shape, ...layers) {
  const input = tf.input({ shape });
  const outputs = [L.dense({ units: shape.at(-1) }), ...layers].reduce(
    (x, layer) => layer.apply(x),
    input,
  );
  return tf.model({ inputs: input, outputs });
}

const make = (name, settings) => L[name](typeof settings === 'function' ? settings() : settings);

test('every layer in tf.layers is accounted for', () => {
  const listed = [...Object.keys({ ...SUPPORTED, ...MERGES, ...REFUSED }), ...ELSEWHERE];
  const aliases = /^(avgPool|maxPool\dd|globalMaxPool\dd|input$|[A-Z])/;
  expect(Object.keys(L).filter((name) => !aliases.test(name) && !listed.includes(name))).toEqual(
    [],
  );
});

describe.each(['native', 'cpu'])('on the %s backend', (backend) => {
  const check = (model, ...batch) =>
    onBackend(backend, () => expectMatchesLoop(probeLoss(model), randomise(model), batch));
  let warn;
  beforeEach(() => (warn = jest.spyOn(process, 'emitWarning').mockClear()));
  afterEach(() => {
    const codes = warn.mock.calls.map(([, { code }]) => code);
    expect(codes).not.toContain('HUSHGRAD_UNBATCHED_KERNEL');
    if (backend !== 'cpu') expect(codes).toEqual([]);
  });

  test.each(Object.keys(SUPPORTED))('%s matches the loop over examples', (name) => {
    const [shape, settings] = SUPPORTED[name];
    check(modelAround(shape, make(name, settings)), randn([5, ...shape]));
  });

  test.each(Object.keys(MERGES))('%s matches the loop, with two inputs and two outputs', (name) => {
    const inputs = [tf.input({ shape: VECTOR }), tf.input({ shape: VECTOR })];
    const branches = inputs.map((input) => L.dense({ units: 4 }).apply(input));
    const model = tf.model({
      inputs,
      outputs: [make(name, MERGES[name]).apply(branches), branches[0]],
    });
    check(model, randn([5, 6]), randn([5, 6]));
  });

  // prettier-ignore
  test.each(['elu', 'gelu', 'gelu_new', 'hardSigmoid', 'logSoftmax', 'mish', 'relu6', 'selu', 'sigmoid', 'softmax', 'softplus', 'swish', 'tanh'])(
    'the %s activation matches the loop',
    (activation) => check(modelAround(VECTOR, L.dense({ units: 5, activation })), randn([5, 6])),
  );

  test('an embedding with repeated tokens and a mask, into an LSTM', () => {
    const embedding = L.embedding({ inputDim: 40, outputDim: 4, inputLength: 6, maskZero: true });
    check(tf.sequential({ layers: [embedding, L.lstm(recurrent)] }), randint([5, 6], 4));
  });

  // TensorFlow.js cannot differentiate their comparisons, so the loop runs on an equal that it can.
  test.each([
    ['thresholdedReLU', { theta: 0.1 }, (x) => tf.mul(x, tf.step(tf.sub(x, 0.1)))],
    ['masking', { maskValue: 7 }, (x) => x],
  ])('%s matches the loop', (name, settings, equal) => {
    const [layer, w] = [make(name, settings), tf.variable(randn([4]))];
    const loss = (x) =>
      tf.sum(tf.square(currentObserver() ? layer.apply(tf.mul(x, w)) : equal(tf.mul(x, w))));
    onBackend(backend, () => expectMatchesLoop(loss, [w], [randn([5, ...SEQUENCE])]));
  });

  test('group normalisation', () =>
    check(modelAround(IMAGE, groupNormalization({ groups: 2 })), randn([5, ...IMAGE])));

  test('channels first', () => {
    const first = { dataFormat: 'channelsFirst' };
    check(
      modelAround(
        IMAGE,
        L.conv2d({ ...convolution, ...first }),
        L.maxPooling2d({ poolSize: 2, ...first }),
      ),
      randn([5, ...IMAGE]),
    );
  });

  test('a layer used twice', () => {
    const shared = L.dense({ units: 6, activation: 'tanh' });
    check(modelAround(VECTOR, shared, shared), randn([5, 6]));
  });

  test('the cnn', () => check(cnn(), randn([3, 28, 28, 1], 0.2)));

  test('a transformer', () => {
    const sizes = {
      tokens: 5,
      vocabulary: 30,
      width: 8,
      heads: 2,
      hidden: 12,
      blocks: 2,
      classes: 3,
    };
    check(transformer(sizes), randint([5, 5], 6));
  });
});

describe('refusals name the layer', () => {
  const prepare = (model) => () =>
    clippedGrad(probeLoss(model), { variables: randomise(model), clipNorm: 1 }).prepare({
      shape: model.inputs[0].shape.slice(1),
      dtype: 'float32',
    });

  test.each(Object.keys(REFUSED))('%s', (name) => {
    const [shape, settings, message] = REFUSED[name];
    const attempt = prepare(modelAround(shape, make(name, settings)));
    expect(attempt).toThrow(UnsupportedModelError);
    expect(attempt).toThrow(message);
  });

  test('a stateful RNN', () => {
    const model = tf.sequential({
      layers: [
        L.lstm({ ...recurrent, name: 'memory', stateful: true, batchInputShape: [1, 5, 4] }),
      ],
    });
    expect(prepare(model)).toThrow(/memory \(LSTM\) is stateful/);
  });

  test('categoryEncoding, which reads its input', () => {
    const encode = L.categoryEncoding({ numTokens: 3, outputMode: 'count', name: 'counts' });
    const w = tf.variable(randn([3]));
    const clip = clippedGrad((x) => tf.sum(tf.mul(encode.apply(x), w)), {
      variables: [w],
      clipNorm: 1,
    });
    expect(() => clip(randint([2, 4], 3))).toThrow(/counts \(CategoryEncoding\) reads the values/);
  });
});

test('frozen batch normalisation runs in inference mode and learns nothing', () => {
  const frozen = L.batchNormalization({ trainable: false });
  const model = modelAround(IMAGE, frozen, L.dense({ units: 2 }));
  frozen.setWeights([randn([4]), randn([4]), randn([4]), tf.add(tf.abs(randn([4])), 0.5)]);
  const before = frozen.getWeights().map((weight) => weight.arraySync());
  const variables = randomise(model);
  const x = randn([5, ...IMAGE]);

  const sums = [true, false].map((training) => {
    const loss = (example) => tf.sum(tf.square(model.apply(example, { training })));
    if (!training) expectMatchesLoop(loss, variables, [x]);
    return Object.values(clippedGrad(loss, { variables, clipNorm: 1 })(x).grads).map((grad) =>
      grad.arraySync(),
    );
  });
  expect(sums[0]).toEqual(sums[1]);
  expect(frozen.getWeights().map((weight) => weight.arraySync())).toEqual(before);
});

test('batch normalisation inside a frozen model counts as frozen', () => {
  const base = modelAround(VECTOR, L.batchNormalization());
  base.trainable = false;
  const model = modelAround(VECTOR, base, L.dense({ units: 2 }));
  const loss = (x) =>
    tf.sum(tf.square(model.apply(x, { training: currentObserver() !== undefined })));
  expectMatchesLoop(loss, randomise(model), [randn([5, 6])]);
});
