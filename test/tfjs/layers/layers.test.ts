import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, train } from '../../../lib';
import * as ours from '../../../lib/layers';
import * as loops from './reference';

const { dense, embedding, batchNormalization } = tf.layers;
let seed = 0;
const randn = (shape) => tf.randomNormal(shape, 0, 0.6, 'float32', ++seed);
const chain = (x, ...layers) => layers.reduce((y, layer) => layer.apply(y), x);
const stack = (...layers) => tf.sequential({ layers });
const classes = (model) => model.layers.map((layer) => layer.getClassName());

function scrambled(model) {
  for (const weight of model.weights) weight.read().assign(randn(weight.shape));
  return model;
}
function around(layer, ...widths) {
  const inputs = widths.map((width) => tf.input({ shape: [null, width] }));
  return scrambled(tf.model({ inputs, outputs: layer.apply(inputs) }));
}
function expectClose(actual, expected) {
  const flat = (x) => (x instanceof tf.Tensor ? [...x.dataSync()] : x.flat(Infinity));
  expect(flat(actual)).toEqual(flat(expected).map((value) => expect.closeTo(value, 3)));
}
async function reloaded(model, change?) {
  let saved;
  await model.save(tf.io.withSaveHandler(async (artifacts) => ((saved = artifacts), {})));
  change?.(saved.modelTopology.config.layers.at(-1).config);
  return tf.loadLayersModel(tf.io.fromMemory(saved));
}

const self = (w, [x], options) => loops.attend(w, x, x, options);
const block = (w, [x, context], options) => loops.block(w, x, context, options);
const CASES = [
  ['multiHeadAttention', { numHeads: 2 }, [4], self],
  [
    'multiHeadAttention',
    { numHeads: 3, keyDim: 2, outputDim: 5, causal: true, useBias: false, dropout: 0.5 },
    [4],
    self,
  ],
  [
    'multiHeadAttention',
    { numHeads: 2 },
    [4, 3],
    (w, [x, y], options) => loops.attend(w, x, y, options),
  ],
  [
    'transformerBlock',
    { numHeads: 2, activation: 'gelu_new', causal: true, epsilon: 0.1 },
    [4, 3],
    block,
  ],
  [
    'transformerBlock',
    { numHeads: 1, activation: 'relu', normFirst: false, normalization: 'rms', hiddenUnits: 3 },
    [4],
    block,
  ],
  ['rmsNormalization', { epsilon: 0.5 }, [4], (w, [x]) => loops.norm(x, w.gamma, undefined, 0.5)],
  ['positionEmbedding', { maxLength: 7 }, [4], (w, [x]) => loops.add(x, w.embeddings)],
  [
    'loraDense',
    { units: 3, rank: 2, alpha: 6, dropout: 0.5 },
    [4],
    (w, [x]) =>
      loops.add(
        loops.times(x, w.kernel, w.bias),
        loops.times(loops.times(x, w.lora_a), w.lora_b).map((row) => row.map((value) => 3 * value)),
      ),
  ],
];

describe.each(['cpu', 'native'])('on the %s backend', (backend) => {
  beforeAll(() => tf.setBackend(backend));

  test.each(CASES)(
    '%s %j is its loops, once saved too',
    async (name, options, widths, expected) => {
      const layer = ours[name](options);
      const model = around(layer, ...widths);
      const inputs = widths.map((width, i) => randn([2, 3 + i, width]));
      const rows = [0, 1].map((row) => inputs.map((x) => x.arraySync()[row]));
      const wanted = rows.map((row) => expected(loops.weightsOf(layer), row, options));
      expectClose(model.predict(inputs), wanted);
      const loaded = await reloaded(model);
      expect(loaded.layers.at(-1).getConfig()).toEqual(layer.getConfig());
      const before = tf.memory().numTensors;
      expectClose(loaded.predict(inputs), wanted);
      expect(tf.memory().numTensors).toBe(before + 1);
    },
  );
});

describe('masks', () => {
  const tokens = () => tf.input({ shape: [null], dtype: 'int32' });
  const embed = (more = {}) => embedding({ inputDim: 5, outputDim: 4, maskZero: true, ...more });
  const attention = (more = {}) => ours.multiHeadAttention({ numHeads: 2, ...more });
  const encoder = () =>
    stack(ours.transformerBlock({ numHeads: 2, inputShape: [null, 4] }), attention());
  const ids = (...row) => tf.tensor([row], undefined, 'int32');

  test.each([
    [
      'our layers',
      () => [
        embed(),
        ours.positionEmbedding({ maxLength: 5 }),
        ours.loraDense({ units: 4 }),
        ours.rmsNormalization(),
        attention(),
        attention(),
      ],
    ],
    ['a layer that drops masks', () => [embed(), tf.layers.leakyReLU(), attention()]],
    ['nested encoders', () => [embed(), encoder(), encoder(), attention()]],
    [
      'a nested embedding',
      () => [stack(embed({ inputShape: [null] }), dense({ units: 4 })), attention()],
    ],
  ])('padding changes nothing, through %s', async (_, layers) => {
    const input = tokens();
    const model = scrambled(tf.model({ inputs: input, outputs: chain(input, ...layers()) }));
    const exact = model.predict(ids(1, 2, 3));
    for (const each of [model, await reloaded(model), ours.withGroupNormalization(model)])
      expectClose(each.predict(ids(1, 2, 3, 0, 0)).slice([0, 0], [1, 3]), exact);
  });

  test.each([attention, () => ours.transformerBlock({ numHeads: 2 })])(
    "cross attention takes the context's mask",
    (make) => {
      const inputs = [tokens(), tokens()];
      const outputs = make().apply(inputs.map((input) => embed().apply(input)));
      const model = scrambled(tf.model({ inputs, outputs }));
      const padded = model.predict([ids(1, 2, 0), ids(4, 0, 3)]);
      expectClose(padded.slice([0, 0], [1, 2]), model.predict([ids(1, 2), ids(4, 3)]));
    },
  );

  test("one branch does not take another's mask", () => {
    const [inputs, layer] = [[tokens(), tf.input({ shape: [null, 4] })], attention()];
    const outputs = [chain(inputs[0], embed(), attention()), layer.apply(inputs[1])];
    const x = randn([1, 3, 4]);
    expectClose(tf.model({ inputs, outputs }).predict([ids(1, 0, 0), x])[1], layer.apply(x));
  });

  test('a mask that a nested model has disposed of is an error', () => {
    const input = tokens();
    const outputs = chain(
      input,
      stack(embed({ inputShape: [null] }), dense({ units: 4 })),
      encoder(),
    );
    expect(() => tf.model({ inputs: input, outputs }).apply(ids(1, 0))).toThrow(
      /cannot carry a mask/,
    );
  });

  test('outside a model the mask is an argument, and a query may see no key', () => {
    const [layer, x] = [attention(), randn([2, 2, 4])];
    const shown = [
      [0, 1],
      [0, 0],
    ];
    expectClose(
      layer.apply(x, { mask: tf.tensor(shown) }),
      x
        .arraySync()
        .map((rows, i) =>
          loops.attend(loops.weightsOf(layer), rows, rows, { numHeads: 2, shown: shown[i] }),
        ),
    );
  });
});

describe('training', () => {
  const languageModel = (more = {}) =>
    stack(
      embedding({ inputDim: 5, outputDim: 4, maskZero: true, inputShape: [3] }),
      ours.positionEmbedding(),
      ours.transformerBlock({ numHeads: 2, hiddenUnits: 4, ...more }),
      ours.rmsNormalization(),
      ours.loraDense({ units: 2, rank: 1 }),
    );
  const rows = [
    [1, 2, 3],
    [4, 4, 0],
    [2, 0, 0],
  ];
  const [x, y] = [tf.tensor(rows, undefined, 'int32'), randn([3, 3, 2])];

  test('a private step is the mean of clipped gradients from a loop on the plain backend', async () => {
    const model = scrambled(languageModel());
    const variables = model.trainableWeights.map((weight) => weight.read());
    const joined = (tensors) => tf.concat(tensors.map((tensor) => tensor.flatten()));
    await tf.setBackend('cpu');
    const clipped = rows.map((row, i) => {
      const own = row.filter(Boolean);
      const target = y.slice([i, 0], [1, own.length]);
      const loss = () =>
        model
          .apply(tf.tensor([row]), { training: true })
          .slice([0, 0], [1, own.length])
          .squaredDifference(target)
          .mean();
      const { grads } = tf.variableGrads(loss, variables);
      const gradient = joined(variables.map(({ name }) => grads[name]));
      expect(gradient.norm().arraySync()).toBeGreaterThan(0.1);
      return gradient.div(gradient.norm()).mul(0.1);
    });
    const before = joined(variables);
    await tf.setBackend('native');
    await train(
      model,
      { x, y },
      {
        loss: 'meanSquaredError',
        optimizer: tf.train.sgd(30),
        batchSize: 3,
        steps: 1,
        privacy: { noiseMultiplier: 0, delta: 1e-5, clipNorm: 0.1 },
      },
    );
    expectClose(before.sub(joined(variables)), tf.addN(clipped).mul(10));
  });

  test('model.fit trains, with dropout, penalties and constraints, and leaves the base alone', async () => {
    const model = languageModel({
      dropout: 0.1,
      biasConstraint: 'nonNeg',
      biasInitializer: 'ones',
      kernelRegularizer: tf.regularizers.l2({ l2: 1e-3 }),
    });
    const kernels = Object.entries(loops.weightsOf(model.layers[2])).filter(([name]) =>
      name.endsWith('kernel'),
    );
    const all = kernels.flatMap(([, values]) => values.flat());
    expectClose(tf.addN(model.layers[2].calculateLosses()), [1e-3 * loops.dot(all, all)]);
    const { kernel } = loops.weightsOf(model.layers[4]);
    model.compile({ loss: 'meanSquaredError', optimizer: tf.train.adam(0.03) });
    const error = () => model.evaluate(x, y).arraySync();
    const first = error();
    await model.fit(x, y, { epochs: 8, verbose: 0 });
    expect(error()).toBeLessThan(first);
    expect(loops.weightsOf(model.layers[4]).kernel).toEqual(kernel);
    const drawn = () => model.apply(x, { training: true }).arraySync();
    expect(drawn()).not.toEqual(drawn());
    const bias = model.layers[2].weights[1].write(tf.tensor([-1, 1, -1, 1]));
    expectClose(bias.read(), [0, 1, 0, 1]);
    expect(languageModel({ trainable: false }).layers[2].trainableWeights).toEqual([]);
  });

  test('attention, normalisation and GELU run as fused kernels', () => {
    const [model, run] = [languageModel(), jest.spyOn(tf.engine(), 'runKernel')];
    model.predict(x);
    const fused = new Set(run.mock.calls.flatMap(([, , attrs]) => attrs?.fn ?? []));
    run.mockRestore();
    expect(fused).toEqual(new Set(['attention', 'normalize', 'gelu']));
  });
});

test('loraDense starts as its base, and trains only A and B', () => {
  const original = scrambled(stack(dense({ inputShape: [3], units: 2, activation: 'tanh' })));
  const adapted = stack(ours.loraDense({ base: original.layers[0], rank: 1 }));
  const x = randn([2, 3]);
  expectClose(adapted.predict(x), original.predict(x));
  adapted.trainable = true;
  expect(adapted.trainableWeights.map(({ shape }) => shape)).toEqual([
    [3, 1],
    [1, 2],
  ]);
});

describe('a saved config', () => {
  const saved = (change) =>
    reloaded(stack(ours.groupNormalization({ inputShape: [4, 4], groups: 2 })), (config) =>
      Object.assign(config, change),
    );

  test.each([
    [2, 2],
    [-1, 4],
  ])("of Keras's with axis 1 and groups %i is honoured", async (groups, count) => {
    const model = await saved({
      groups,
      axis: 1,
      epsilon: 0.001,
      beta_constraint: null,
      gamma_regularizer: null,
      dtype: { class_name: 'DTypePolicy', config: { name: 'float32' } },
      gamma_initializer: { module: 'keras.initializers', class_name: 'Ones', config: {} },
    });
    const [{ gamma, beta }, x] = [loops.weightsOf(scrambled(model).layers[0]), randn([1, 4, 4])];
    expectClose(model.predict(x), loops.groupNorm(x.arraySync()[0], count, gamma, beta, 0.001));
  });

  test.each([
    { axis: 0 },
    { axis: [1, 2] },
    { momentum: 0.9 },
    { dtype: 'float16' },
    { gamma_constraint: 'odd' },
  ])('with %j is refused', (change) => expect(saved(change)).rejects.toThrow(ConfigurationError));

  test('of group normalisation keeps the text by which checkpoints know it', () => {
    expect(JSON.stringify(ours.groupNormalization({ name: 'n', groups: 2 }).getConfig())).toBe(
      '{"name":"n","trainable":true,"groups":2,"epsilon":0.00001,"center":true,"scale":true}',
    );
  });
});

test.each([
  [() => ours.multiHeadAttention({ heads: 2 }), /no option 'heads'/],
  [() => around(ours.transformerBlock({ numHeads: 3 }), 4), /width of 4 among 3 heads/],
  [() => stack(ours.multiHeadAttention({ numHeads: 1, inputShape: [4] })), /positions, width/],
  [() => around(ours.positionEmbedding(), 4), /needs maxLength/],
  [
    () => around(ours.positionEmbedding({ maxLength: 2 }), 4).predict(randn([1, 3, 4])),
    /at most 2/,
  ],
  [() => ours.loraDense({ base: dense({ units: 2 }) }), /has its weights/],
  [() => ours.loraDense({ units: 2, activation: 'sharp' }), /activation must be/],
  [() => ours.withGroupNormalization(stack(batchNormalization({ inputShape: [1] }))), /one value/],
])('bad input is refused: %#', (make, message) => expect(make).toThrow(message));

describe('withGroupNormalization', () => {
  test.each([
    [3, 1],
    [16, 2],
    [37, 1],
    [100, 10],
    [512, 32],
  ])('%i channels on axis 1 make %i groups', (channels, groups) => {
    const model = scrambled(stack(batchNormalization({ inputShape: [channels, 2], axis: 1 })));
    const [{ gamma, beta }, x] = [loops.weightsOf(model.layers[0]), randn([1, channels, 2])];
    expectClose(
      ours.withGroupNormalization(model).predict(x),
      loops.groupNorm(x.arraySync()[0], groups, gamma, beta, 1e-3),
    );
  });

  test('copies nested models, wrappers, shared layers, weights and flags', () => {
    function build(normalization) {
      const [input, shared] = [tf.input({ shape: [3, 4] }), dense({ units: 4 })];
      const inner = stack(dense({ inputShape: [3, 4], units: 4 }), normalization(), shared);
      const rnn = tf.layers.bidirectional({
        layer: tf.layers.simpleRNN({ units: 2, returnSequences: true }),
      });
      const wrapped = tf.layers.timeDistributed({ layer: normalization() });
      const model = tf.model({ inputs: input, outputs: chain(input, inner, wrapped, rnn, shared) });
      rnn.trainable = inner.layers[0].trainable = false;
      return model;
    }
    const [model, wanted] = [
      scrambled(build(() => batchNormalization())),
      build(() => ours.groupNormalization({ groups: 1, epsilon: 1e-3 })),
    ];
    const kept = model.weights.filter(({ name }) => !name.includes('moving'));
    wanted.weights.forEach((weight, i) => weight.write(kept[i].read()));
    const [copy, x] = [ours.withGroupNormalization(model), randn([2, 3, 4])];
    expectClose(copy.predict(x), wanted.predict(x));
    expect(new Set(copy.trainableWeights).size).toBe(6);
    expect(copy.layers[1].layers[2]).toBe(copy.layers.at(-1));
    expect(copy.weights.filter((weight) => model.weights.includes(weight))).toEqual([]);
    expect(classes(model.layers[1])).toContain('BatchNormalization');
  });
});
