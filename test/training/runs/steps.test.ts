// What happens at and between steps: each optimizer's rule, weights that diverge, and lent weights.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { DivergenceError, adam, adamW, cosine, key, sgd, train, weightAverage } from '../../../lib';
import { nonFiniteSearch } from '../../../lib/tfjs/non-finite';
import type { Checkpoint } from '../../../lib/training/checkpoint/checkpoint';
import { readCheckpointFile } from '../../../lib/training/checkpoint/file';
import { dropoutModel, linearModel, points, settings, weightsOf } from '../problem';

const folder = mkdtempSync(join(tmpdir(), 'hushgrad-'));
afterAll(() => rmSync(folder, { recursive: true }));
const data = points(64);
const failure = (run: Promise<unknown>) => run.then(() => undefined as never).catch((e) => e);

describe('each optimizer follows its rule in float64', () => {
  const STEPS = 12;
  const SCALES = [0, 1e-25, 1e-6, 1e-3, 1, 1e8];
  /** Steady gradients of each scale, and then ones that vary. */
  const gradientAt = (t) => [...SCALES, ...SCALES.map((scale) => scale * Math.cos(t * t))];

  /** The weights after each step, from zeros. */
  async function pathOf(optimizer, noiseMultiplier = 0, onStep?) {
    const w = tf.variable(tf.zeros([2 * SCALES.length]));
    const path: number[][] = [];
    const get = () => ({ x: tf.tensor([gradientAt(path.length)]), y: tf.zeros([1]) });
    await train(
      { variables: [w], apply: (x) => tf.sum(tf.mul(x as tf.Tensor, w), 1) },
      { length: 1, get },
      {
        loss: (_, output) => output.sum(),
        optimizer,
        ...{ datasetSize: 1, batchSize: 1, steps: STEPS, key: key(1) },
        privacy: { noiseMultiplier, delta: 1e-2, clipNorm: noiseMultiplier ? 1 : 1e10 },
        onStep: ({ step }) => (path.push([...w.dataSync()]), onStep?.(step)),
      },
    );
    return path;
  }

  // Each takes one weight's state, its gradient and the step from 1, and gives what is subtracted.
  const ratio = (a, b) => (a === 0 ? 0 : a / b);
  const heavy =
    (rate, beta, ahead = false) =>
    (s, g) => ((s.m = beta * s.m + g), rate * (ahead ? beta * s.m + g : s.m));
  const rms = (momentum, epsilon, centred) => (s, g) => {
    [s.v, s.mean] = [0.9 * s.v + 0.1 * g * g, centred ? 0.9 * s.mean + 0.1 * g : 0];
    return (s.m = momentum * s.m + ratio(0.01 * g, Math.sqrt(s.v - s.mean ** 2 + epsilon)));
  };
  const moments =
    (epsilon, decay = 0) =>
    (s, g, t) => {
      [s.m, s.v] = [0.8 * s.m + 0.2 * g, 0.9 * s.v + 0.1 * g * g];
      const root = Math.sqrt(s.v / (1 - 0.9 ** t));
      return 0.01 * (ratio(s.m / (1 - 0.8 ** t), root + epsilon) + decay * s.w);
    };
  const largest = (epsilon, decay) => (s, g, t) => {
    [s.m, s.v] = [0.8 * s.m + 0.2 * g, Math.max(0.9 * s.v, Math.abs(g))];
    return (0.01 / (1 + decay * (t - 1)) / (1 - 0.8 ** t)) * ratio(s.m, s.v + epsilon);
  };
  const ours = { learningRate: 0.01, beta1: 0.8, beta2: 0.9, noiseCorrection: false };
  const { train: t } = tf;
  const cases = {
    sgd: [() => t.sgd(0.01), heavy(0.01, 0)],
    momentum: [() => t.momentum(0.01, 0.9), heavy(0.01, 0.9)],
    nesterov: [() => t.momentum(0.01, 0.9, true), heavy(0.01, 0.9, true)],
    adagrad: [() => t.adagrad(0.01, 0), (s, g) => (0.01 * g) / Math.sqrt((s.v += g * g) + 1e-7)],
    // TensorFlow.js's two means stay equal, so its Adadelta is gradient descent.
    adadelta: [() => t.adadelta(0.01), heavy(0.01, 0)],
    'adadelta, no epsilon': [() => t.adadelta(0.01, 0.9, 0), heavy(0.01, 0)],
    adam: [() => t.adam(0.01, 0.8, 0.9), moments(1e-7)],
    'adam, no epsilon': [() => t.adam(0.01, 0.8, 0.9, 0), moments(2 ** -63)],
    adamax: [() => t.adamax(0.01, 0.8, 0.9, undefined, 2), largest(1e-7, 2)],
    'adamax, no epsilon': [() => t.adamax(0.01, 0.8, 0.9, 0), largest(0, 0)],
    rmsprop: [() => t.rmsprop(0.01, 0.9, 0.5), rms(0.5, 1e-7, false)],
    'rmsprop, no epsilon': [() => t.rmsprop(0.01, 0.9, 0, 0), rms(0, 2 ** -126, false)],
    centred: [() => t.rmsprop(0.01, 0.9, 0.5, undefined, true), rms(0.5, 1e-7, true)],
    'centred, large epsilon': [() => t.rmsprop(0.01, 0.9, 0, 1, true), rms(0, 1, true)],
    'centred, no epsilon': [() => t.rmsprop(0.01, 0.9, 0, 0, true), rms(0, 2 ** -126, true)],
    'our nesterov, scheduled': [
      () => sgd({ learningRate: cosine({ from: 1, steps: 12 }), momentum: 0.9, nesterov: true }),
      (s, g, step) => heavy((1 + Math.cos((Math.PI * (step - 1)) / 12)) / 2, 0.9, true)(s, g),
    ],
    'our adam': [() => adam(ours), moments(1e-8)],
    'our adamW': [() => adamW({ ...ours, weightDecay: 3 }), moments(1e-8, 3)],
  };

  function expectFollows(path, rule, gradients) {
    path[0].forEach((_, i) => {
      const state = { w: 0, m: 0, v: 0, mean: 0 };
      let travelled = 0;
      gradients.forEach((gradient, step) => {
        const change = rule(state, gradient[i], step + 1);
        state.w -= change;
        travelled += Math.abs(change);
      });
      expect(Math.abs(path.at(-1)[i] - state.w)).toBeLessThanOrEqual(1e-4 * travelled);
    });
  }

  const exact = Array.from({ length: STEPS }, (_, step) => gradientAt(step));
  let noisy;
  beforeAll(async () => {
    const path = await pathOf(t.sgd(1), 1);
    noisy = path.map((now, step) => now.map((w, i) => (path[step - 1]?.[i] ?? 0) - w));
  });

  test.each(Object.keys(cases))('%s', async (name) => {
    const [make, rule] = cases[name];
    expectFollows(await pathOf(make()), rule, exact);
    expectFollows(await pathOf(make(), 1), rule, noisy);
  });

  test('setMomentum takes effect', async () => {
    const optimizer = t.momentum(0.01, 0.9);
    const path = await pathOf(optimizer, 0, (step) => step === 3 && optimizer.setMomentum(0.2));
    expectFollows(path, (s, g, step) => heavy(0.01, step > 3 ? 0.2 : 0.9)(s, g), exact);
  });

  test('centred rmsprop stays finite once a steady gradient leaves no variance', async () => {
    const w = tf.variable(tf.zeros([50]));
    await train(
      { variables: [w], apply: (x) => tf.sum(tf.mul(x as tf.Tensor, w), 1) },
      { x: tf.range(1, 51).div(7).reshape([1, 50]), y: tf.zeros([1]) },
      settings({
        loss: (_, output) => output.sum(),
        optimizer: t.rmsprop(0.01, 0.6, 0, 1e-12, true),
        ...{ batchSize: 1, steps: 80, privacy: { noiseMultiplier: 0, clipNorm: 1e3 } },
      }),
    );
    expect(w.dataSync().every((value) => value < 0 && value > -1e4)).toBe(true);
  });

  test.each([0, 1])('a ReLU network under centred rmsprop, with noise %d', async (noise) => {
    const kernelInitializer = tf.initializers.glorotUniform({ seed: 1 });
    const layers = [
      tf.layers.dense({ units: 32, inputShape: [4], activation: 'relu', kernelInitializer }),
      tf.layers.dense({ units: 1, kernelInitializer }),
    ];
    const model = tf.sequential({ layers });
    const optimizer = t.rmsprop(0.01, 0.9, 0, undefined, true);
    const privacy = { noiseMultiplier: noise, clipNorm: 0.1 };
    await train(model, data, settings({ loss: 'sigmoidCrossEntropy', optimizer, privacy }));
    expect(weightsOf(model).filter(Number.isFinite)).toHaveLength(193);
  });

  test.each([
    () => t.rmsprop(0.01, 1.1, 0, undefined, true),
    () => t.rmsprop(0.01, 0.9, 0, -1e-8),
    () => t.adagrad(0.1, -0.5),
    () => t.adadelta(1, -0.1),
    () => t.adam(0.1, 0.9, 1.5),
    () => t.adamax(0.1, 0.9, 0.9, 1e-7, -0.1),
    () => t.adagrad(cosine({ from: 1, steps: 24 }) as never),
  ])('settings that lead to NaN are refused: %s', async (make) => {
    const run = train(linearModel(), data, settings({ optimizer: make() }));
    await expect(run).rejects.toThrow(/turns the weights to NaN/);
  });

  test.each(['cpu', 'native'])('the default epsilon on %s is 1e-7', (name) => {
    expect(tf.findBackend(name).epsilon()).toBe(1e-7);
  });
});

describe('weights that are not finite', () => {
  /** Each step multiplies the kernel by about −2·10⁹, so the fifth overflows. */
  function unstable() {
    const kernelRegularizer = tf.regularizers.l2({ l2: 1e5 });
    const layer = { units: 2, inputShape: [4], kernelInitializer: 'ones', kernelRegularizer };
    return tf.sequential({ layers: [tf.layers.dense({ ...layer, name: `dense${models++}` })] });
  }
  let models = 0;
  const storedAt = async (path) => (await readCheckpointFile(path)) as Checkpoint;

  test('stop the run at once, before anything sees or saves them', async () => {
    const [model, seen] = [unstable(), [] as number[]];
    const checkpoint = { path: join(folder, 'unstable'), everySteps: 1 };
    const validation = { ...points(4, 2), public: true, everySteps: 5 } as const;
    const onStep = ({ step }) => seen.push(step);
    const optimizer = tf.train.sgd(1e4);
    const error = await failure(
      train(model, data, settings({ optimizer, checkpoint, validation, onStep })),
    );
    expect(error).toBeInstanceOf(DivergenceError);
    expect(error.message).toMatch(/step 5 of 24, the variable dense0\/kernel.*regulariser.*10000/);
    expect(seen).toEqual([1, 2, 3, 4]);
    const stored = await storedAt(checkpoint.path);
    expect([stored.step, stored.state.weights[0].every(Number.isFinite)]).toEqual([4, true]);

    const next = await train(linearModel(), data, settings({ privacy: { after: error.report } }));
    expect(error.report).toMatchObject({ steps: 5, epsilon: next.report.epsilon });
    expect(error.report.epsilonSoFar).toBeUndefined();
    expect(next.report.total!.epsilon).toBeCloseTo(2 * next.report.epsilon, 9);
  });

  test('are not saved when onStep makes them at the end', async () => {
    const [model, optimizer] = [linearModel(), tf.train.sgd(0.1)];
    const checkpoint = { path: join(folder, 'spoilt'), everySteps: 2 };
    const onStep = ({ step }) => step === 3 && model.weights[1].write(tf.tensor([0, Infinity]));
    for (const extra of [{ checkpoint }, {}]) {
      model.weights[1].write(tf.zeros([2]));
      const run = train(model, data, settings({ optimizer, steps: 3, onStep, ...extra }));
      await expect(run).rejects.toThrow(/step 3 of 3.*bias.*onStep/);
    }
    expect((await storedAt(checkpoint.path)).step).toBe(2);
  });

  test.each([7, 2 ** 14 + 3])('are found anywhere among %d, and large ones are not', (size) => {
    const variables = [3, 0, size].map((length) => tf.variable(tf.fill([length], 3e38)));
    const search = nonFiniteSearch(variables);
    expect(search()).toBeUndefined();
    variables[0].assign(tf.zeros([3]));
    for (const bad of [NaN, Infinity, -Infinity, 1]) {
      for (const at of [0, 3, size - 1]) {
        variables[2].assign(tf.tensor(new Float32Array(size).fill(bad, at, at + 1)));
        expect(search()).toBe(bad === 1 ? undefined : 2);
      }
    }
  });

  test('do not come from averaging finite ones', () => {
    const w = tf.variable(tf.scalar(3e38));
    const average = weightAverage({ variables: [w], decay: 1 });
    average.update();
    w.assign(tf.scalar(-3e38));
    average.update();
    expect(average.with(() => w.arraySync())).toBe(0);
  });
});

describe('withWeights', () => {
  const pause = () => new Promise((done) => setTimeout(done, 1));

  test.each([{ decay: 0.8 }, undefined])(
    'lends what was scored, with %j',
    async (weightAverage) => {
      const validation = { ...points(16, 2), public: true, everySteps: 3 } as const;
      const runOf = async (look, steps = 6) => {
        const model = dropoutModel();
        const onStep = (event) => look(event, model);
        const changes = {
          weightAverage,
          validation,
          steps,
          optimizer: adam({ learningRate: 0.1 }),
        };
        await train(model, data, settings({ ...changes, onStep }));
        return weightsOf(model);
      };
      let lent, last;
      const looks = [
        async ({ withWeights }, model) => {
          lent = await withWeights(async () => (await pause(), weightsOf(model)));
        },
        ({ withWeights }) => void [withWeights(pause), withWeights(() => withWeights(pause))],
        ({ withWeights }) => withWeights(() => pause().then(() => JSON.parse(''))).catch(() => {}),
        ({ withWeights }) => expect(() => withWeights(() => JSON.parse(''))).toThrow(/JSON/),
        ({ withWeights }, model) =>
          withWeights(() => model.setWeights(model.getWeights().map(tf.zerosLike))),
        (event, model) => {
          const before = tf.memory().numTensors;
          const loss = tf.tidy(() =>
            event.withWeights(() => {
              const logits = model.predict(tf.tensor(validation.x, [16, 4]));
              return tf.losses.softmaxCrossEntropy(tf.oneHot(validation.y, 2), logits).arraySync();
            }),
          );
          expect(tf.memory().numTensors).toBe(before);
          expect(loss).toBeCloseTo(event.validation.loss, 5);
          expect(structuredClone((last = event)).step).toBe(6);
        },
      ];
      const looking = await runOf((event, model) => looks[event.step - 1](event, model));
      expect(looking).toEqual(await runOf(() => {}));
      expect(() => last.withWeights(() => {})).toThrow(/after its onStep/);
      expect(await runOf(looks[0], 4)).toEqual(lent);
    },
  );

  test('a copy of the lent weights counts the run', async () => {
    const [model, best] = [linearModel(), linearModel()];
    const onStep = ({ step, withWeights }) =>
      step === 3 && withWeights(() => best.setWeights(model.getWeights()));
    await train(model, data, settings({ weightAverage: {}, steps: 4, onStep }));
    const { report } = await train(best, data, settings({ steps: 1 }));
    expect(report.total!.runs).toBe(2);
  });
});
