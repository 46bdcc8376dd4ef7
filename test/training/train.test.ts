import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, HushgradError } from '../../lib/base/errors';
import { adam } from '../../lib/mechanisms/optimizers';
import { key } from '../../lib/base/random';
import { bsrStrategy } from '../../lib/privacy/strategies';
import {
  type DataSource,
  type FunctionModel,
  type StepEvent,
  type TrainingData,
  train,
} from '../../lib/training';
import { expectClose } from './closeness';
import { type Changes, dropoutModel, linearModel, points, settings, weightsOf } from './problem';

/** A model whose gradient for an example is that example's input, and whose weights start at 0. */
function probe(...sizes: number[]): FunctionModel & { values(): number[] } {
  const variables = sizes.map((size) => tf.variable(tf.zeros([size])));
  return {
    variables,
    apply: (x) => (x as tf.Tensor).mul(tf.concat(variables)).sum(-1),
    values: () => variables.flatMap((variable) => [...variable.dataSync()]),
  };
}

/** Trains a probe by plain gradient ascent, so that it ends as the sum of the released updates. */
async function released(
  model: ReturnType<typeof probe>,
  x: tf.Tensor,
  { userIds, ...changes }: Changes & Pick<TrainingData, 'userIds'>,
): Promise<number[]> {
  const options = settings({
    loss: (_, output) => output.neg(),
    optimizer: tf.train.sgd(1),
    batchSize: x.shape[0],
    steps: 1,
    ...changes,
    privacy: { noiseMultiplier: 0, ...changes.privacy },
  });
  await train(model, { x, y: tf.zeros([x.shape[0]]), userIds }, options);
  return model.values();
}

const deviation = (values: number[]): number =>
  Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0) / values.length);

describe('one step', () => {
  const x = tf.tensor2d([
    [3, 4],
    [0.3, 0],
  ]);

  test('is the sum of clipped gradients over the expected batch size', async () => {
    expectClose(await released(probe(2), x, {}), [0.45, 0.4]);
  });

  test('with AUTO-S, scales each gradient by the bound over its norm plus γ', async () => {
    const expected = [(3 / 5.01 + 0.3 / 0.31) / 2, 4 / 5.01 / 2];
    expectClose(await released(probe(2), x, { privacy: { clipping: 'auto' } }), expected);
  });

  test('with groups, clips each to its own bound', async () => {
    const model = probe(1, 1);
    const clipNorm = model.variables.map((v, group) => ({ variables: [v], clipNorm: group + 1 }));
    expectClose(await released(model, x, { privacy: { clipNorm } }), [0.65, 1], 3);
  });

  test('with views, averages them before clipping', async () => {
    const views = tf.tensor3d([6, 0, 0, 8], [1, 2, 2]);
    expectClose(await released(probe(2), views, { views: 2 }), [0.6, 0.8], 3);
  });

  test("with users, clips each user's total", async () => {
    const rows = tf.tensor2d([3, 0, 0.5, 0, 0, 4], [3, 2]);
    const changes = { userIds: ['ada', 'bo', 'ada'], batchSize: 2 };
    expectClose(await released(probe(2), rows, changes), [0.55, 0.4], 3);
  });

  test('leaves out a record that is not finite, and nothing else', async () => {
    const rows = tf.tensor2d([NaN, 1, 0.3, 0.6, Infinity, 0], [3, 2]);
    expectClose(await released(probe(2), rows, {}), [0.1, 0.2]);
  });

  test('divides by the declared size, however many records there are', async () => {
    const changes = { datasetSize: 4, batchSize: 4 };
    expectClose(await released(probe(1), tf.fill([5, 1], 0.5), changes), [2.5 / 4]);
  });
});

describe('the noise in real updates', () => {
  const SIZE = 20000;

  test('is σ·C over the batch size at every step, empty ones included', async () => {
    const sizes: number[] = [];
    const values = await released(probe(SIZE), tf.zeros([20, SIZE]), {
      batchSize: 2,
      steps: 25,
      privacy: { noiseMultiplier: 3, clipNorm: 0.1 },
      unsafeStatistics: true,
      onStep: ({ unsafeStatistics }) => sizes.push(unsafeStatistics!.norms.length),
    });
    expect(sizes).toHaveLength(25);
    expect(sizes).toContain(0);
    expect(deviation(values) / ((5 * 3 * 0.1) / 2)).toBeCloseTo(1, 1.6);
  });

  test('grows with the number of groups', async () => {
    const model = probe(SIZE / 4, SIZE / 4, SIZE / 4, SIZE / 4);
    const clipNorm = model.variables.map((variable) => ({ variables: [variable], clipNorm: 1 }));
    const privacy = { noiseMultiplier: 1, clipNorm };
    const values = await released(model, tf.zeros([1, SIZE]), { privacy });
    expect(deviation(values) / 2).toBeCloseTo(1, 1.6);
  });

  test('cancels across steps as the strategy says', async () => {
    const privacy = { noiseMultiplier: 1, strategy: bsrStrategy({ bandwidth: 2 }) };
    const changes = { batchSize: 1, steps: 3, privacy };
    const values = await released(probe(SIZE), tf.zeros([4, SIZE]), changes);
    // C⁻¹ has the column (1, -1/2, 1/4), whose running sums are 1, 1/2 and 3/4.
    expect(deviation(values) / Math.hypot(1, 0.5, 0.75)).toBeCloseTo(1, 1.6);
  });

  test('is fresh without a key, and repeats with one', async () => {
    const run = (changes: Changes): Promise<number[]> =>
      released(probe(3), tf.zeros([2, 3]), { privacy: { noiseMultiplier: 1 }, ...changes });
    expect(await run({ key: key(1) })).toEqual(await run({ key: key(1) }));
    expect(await run({ key: undefined })).not.toEqual(await run({ key: undefined }));
  });
});

test('adaptive clipping moves its bound to the median norm', async () => {
  const model = probe(1);
  const positions: number[] = [];
  await released(model, tf.range(1, 102).reshape([101, 1]), {
    steps: 100,
    privacy: { clipNorm: undefined, clipping: { kind: 'adaptive', fractionNoiseStd: 0.001 } },
    onStep: () => positions.push(model.values()[0]),
  });
  // The mean of 1 … 101 clipped to 51 is 38.4, and the first bound is 0.1.
  expect(positions[0]).toBeCloseTo(0.1, 3);
  expect(positions[99] - positions[98]).toBeCloseTo(38.4, -0.5);
});

test('private second moments reach Adam', async () => {
  const changes = { optimizer: adam({ learningRate: 1 }), privacy: { secondMoments: true } };
  // The mean gradient over the root of the mean square, where plain Adam would step by 1.
  const values = await released(probe(1), tf.tensor2d([[0.1], [0.7]]), changes);
  expectClose(values, [0.4 / 0.5], 3);
});

test('the weight average is what the model ends with, and what is validated', async () => {
  const model = probe(1);
  const validation = { x: tf.ones([1, 1]), y: tf.zeros([1]), public: true } as const;
  const options = settings({
    loss: (_, output) => output.neg(),
    optimizer: tf.train.sgd(1),
    batchSize: 1,
    steps: 4,
    weightAverage: { decay: 1 },
    validation,
    privacy: { noiseMultiplier: 0 },
  });
  const run = await train(model, { x: tf.fill([1, 1], 0.5), y: tf.zeros([1]) }, options);
  expectClose(model.values(), [1.25]);
  expectClose(
    run.validation.map(({ loss }) => -loss),
    [0.5, 0.75, 1, 1.25],
  );
});

describe('a whole run', () => {
  const data = points(1000);
  const fresh = points(300, 2);

  test('learns within its budget, and scores public data as a loop would', async () => {
    const model = linearModel();
    const { report, validation } = await train(
      model,
      data,
      settings({
        datasetSize: 1000,
        batchSize: 100,
        steps: undefined,
        epochs: 5,
        validation: { ...fresh, public: true },
        privacy: { noiseMultiplier: undefined, epsilon: 3, delta: 1e-5 },
      }),
    );
    const logits = (model.predict(tf.tensor2d(fresh.x, [300, 4])) as tf.Tensor2D).arraySync();
    const margins = logits.map((row, index) => row[fresh.y[index]] - row[1 - fresh.y[index]]);
    const mean = (of: (margin: number) => number): number =>
      margins.reduce((sum, margin) => sum + of(margin), 0) / 300;
    expect(validation.map(({ step }) => step)).toEqual([10, 20, 30, 40, 50]);
    expect(validation[4].loss).toBeCloseTo(
      mean((margin) => Math.log1p(Math.exp(-margin))),
      4,
    );
    expect(validation[4].accuracy).toBe(mean((margin) => Number(margin > 0)));
    expect(validation[4].accuracy).toBeGreaterThan(0.93);
    expect(report.epsilon).toBeLessThanOrEqual(3);
  });

  test('is the same from typed arrays, tensors, one-hot labels and an async source', async () => {
    const x = tf.tensor2d(data.x, [1000, 4]);
    const y = tf.oneHot(tf.tensor1d(data.y, 'int32'), 2);
    const source: DataSource = {
      length: 1000,
      get: async (indices) => tf.tidy(() => ({ x: x.gather(indices), y: y.gather(indices) })),
    };
    const results = [];
    for (const form of [data, { x, y }, source]) {
      const model = dropoutModel();
      await train(model, form, settings({ datasetSize: 1000 }));
      results.push(weightsOf(model));
    }
    expectClose(results[1], results[0], 5);
    expect(results[2]).toEqual(results[1]);
  });

  test('does not depend on the chunk size', async () => {
    const [a, b] = [linearModel(), linearModel()];
    const first = await train(
      a,
      data,
      settings({ datasetSize: 1000, batchSize: 80, chunkSize: 10 }),
    );
    const second = await train(
      b,
      data,
      settings({ datasetSize: 1000, batchSize: 80, chunkSize: 200 }),
    );
    expect(first.report).toEqual(second.report);
    expectClose(weightsOf(a), weightsOf(b));
  });

  test('tells onStep nothing that was computed from the data', async () => {
    const events: StepEvent[] = [];
    const onStep = (event: StepEvent): number => events.push(event);
    const { report } = await train(
      linearModel(),
      data,
      settings({ datasetSize: 1000, batchSize: 100, onStep }),
    );
    expect(Object.keys(events[0])).toEqual(['step', 'steps', 'epsilon']);
    expect(events[5].epsilon).toBeLessThan(events[6].epsilon);
    expect(events[23].epsilon).toBe(report.epsilon);
  });

  test('lets a timer run, and stops at its signal', async () => {
    const controller = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const onStep = (): void => void (timer ??= setTimeout(() => controller.abort(), 1));
    const options = settings({ steps: 1e5, signal: controller.signal, onStep });
    const { report } = await train(linearModel(), data, options);
    expect(report.stoppedBy).toBe('signal');
    expect(report.steps).toBeLessThan(report.plannedSteps);
    expect(report.epsilonSoFar).toBeLessThan(report.epsilon);
  });

  test('rejects when the signal comes before any step', async () => {
    const signal = AbortSignal.abort(new Error('not now'));
    await expect(train(linearModel(), data, settings({ signal }))).rejects.toThrow('not now');
  });

  test('holds a steady number of tensors, and none afterwards, even when it fails', async () => {
    const model = dropoutModel();
    const counts = new Set<number>();
    const options = settings({
      steps: 200,
      weightAverage: {},
      validation: { ...fresh, public: true },
      privacy: { strategy: bsrStrategy({ bandwidth: 3 }) },
      onStep({ step }) {
        if (step > 3) counts.add(tf.memory().numTensors);
        if (step === 150) throw new Error('enough');
      },
    });
    const before = tf.memory().numTensors;
    await expect(train(model, data, options)).rejects.toThrow('enough');
    expect(counts.size).toBe(1);
    expect(tf.memory().numTensors).toBe(before);
  });
});

describe('before any data is touched', () => {
  const other = points(8, 3);

  test.each<[Changes, RegExp]>([
    [{ learningRate: 1 } as Changes, /no option 'learningRate'/],
    [{ batchSize: NaN }, /batchSize/],
    [{ loss: 'categoricalCrossentropy' as never }, /'softmaxCrossEntropy'/],
    [{ loss: ['meanSquaredError', 'meanSquaredError'] }, /2 losses/],
    [{ optimizer: 'adam' as never }, /optimizer must be/],
    [{ views: 0 }, /views/],
    [{ signal: {} as never }, /AbortSignal/],
    [{ weightAverage: { decay: 2 } }, /decay/],
    [{ checkpoint: { path: '' } }, /checkpoint.path/],
    [{ validation: other as never }, /validation.public: true/],
    [{ validation: { ...other, x: tf.zeros([8, 3]), public: true } }, /validation.x has shape/],
    [{ privacy: { clipNorm: undefined } }, /clipNorm is needed/],
    [{ privacy: { clipping: { kind: 'auto', gamma: NaN } } }, /gamma/],
    [{ privacy: { clipNorm: [{ variables: [], clipNorm: 1 }] } }, /variable/],
    [{ privacy: { secondMoments: true } }, /adam and adamW/],
    [{ privacy: { noiseMultiplier: 0.3, epsilon: 0.01 } }, /over the budget/],
    [{ privacy: { after: {} as never } }, /privacy.after is not .* report .*: version/],
  ])('refusal %#', async (changes, message) => {
    const get = jest.fn();
    const attempt = train(linearModel(), { length: 64, get }, settings(changes));
    await expect(attempt).rejects.toThrow(HushgradError);
    await expect(attempt).rejects.toThrow(message);
    expect(get).not.toHaveBeenCalled();
  });

  test('labels that do not fit are refused, and the model is unchanged', async () => {
    const model = linearModel();
    const before = weightsOf(model);
    const attempt = train(model, { x: other.x, y: tf.zeros([8, 3]) }, settings());
    await expect(attempt).rejects.toThrow(ConfigurationError);
    await expect(attempt).rejects.toThrow(/labels have shape \[rows, 3\]/);
    expect(weightsOf(model)).toEqual(before);
  });

  test('the training data cannot be declared public', async () => {
    const options = settings({ validation: { ...other, public: true } });
    await expect(train(linearModel(), other, options)).rejects.toThrow(/private training data/);
  });
});
