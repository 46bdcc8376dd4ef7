import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import '../../lib/tfjs/backends';
import { dpsgd, setDiscretization } from '../../lib/accounting';
import { runOf } from '../../lib/privacy/accounting/dpftrl/run';
import { adaptiveClippedGrad } from '../../lib/mechanisms/clipping';
import { BudgetExceededError, CalibrationError, ConfigurationError } from '../../lib/base/errors';
import { linear, sgd } from '../../lib/mechanisms/optimizers';
import { key } from '../../lib/base/random';
import {
  bandMfStrategy,
  bltStrategy,
  bsrStrategy,
  identityStrategy,
  lambdaCgdStrategy,
  resolveStrategy,
} from '../../lib/privacy/strategies';
import { type Plan, type PlanOptions, type Privacy, plan } from '../../lib/training';

// Fewer Monte Carlo samples give a looser bound, which is all that these tests need.
setDiscretization({ mcResolution: 1e-3 });

const delta = 1e-5;
const size = { datasetSize: 1000, batchSize: 10, steps: 1000 };
const small = { datasetSize: 200, batchSize: 25, steps: 24 };

/** The steps that each record takes part in. */
function schedules({ sampler }: Plan, records: number): number[][] {
  const steps = Array.from({ length: records }, (): number[] => []);
  [...sampler].forEach((batch, step) => batch.forEach((record) => steps[record].push(step)));
  return steps;
}

describe('DP-SGD', () => {
  test('spends the budget that was asked for, and no more', () => {
    const run = plan({ ...size, privacy: { epsilon: 3, delta } });
    // Google's dp_accounting calibrates this run to 0.81359.
    expect(run.noiseMultiplier).toBeCloseTo(0.81359, 3);
    expect(run.epsilon).toBeLessThanOrEqual(3);
    expect(run.epsilon).toBeGreaterThan(2.999);
    expect(run.process.epsilonAt(delta)).toBe(run.epsilon);
  });

  test('prices a given noise multiplier as dp_accounting does', () => {
    const run = plan({ ...size, privacy: { noiseMultiplier: 0.8, delta } });
    expect(run.epsilon).toBeCloseTo(3.141, 2);
  });

  test('the sampler draws at the rate that was priced', () => {
    // Enough records to tell a rate that is 1% off.
    const large = { datasetSize: 40_000, batchSize: 400, steps: 1000 };
    const run = plan({ ...large, key: key(1), privacy: { noiseMultiplier: 1, delta } });
    expect(run.process.data).toEqual(
      dpsgd.poisson(dpsgd.gaussian(1), { sampleRate: 0.01 }).repeat(1000).data,
    );
    const sizes = [...run.sampler].map(({ length }) => length);
    const mean = sizes.reduce((a, b) => a + b) / sizes.length;
    const variance = sizes.reduce((sum, n) => sum + (n - mean) ** 2, 0) / sizes.length;
    expect(sizes).toHaveLength(1000);
    expect(Math.abs(mean - 400)).toBeLessThan(2);
    expect(Math.abs(variance - 396)).toBeLessThan(70);
  });

  test('one epoch in batches of one is one step a record', () => {
    const privacy = { noiseMultiplier: 0, delta };
    expect(plan({ datasetSize: 93, batchSize: 1, epochs: 1, privacy }).steps).toBe(93);
    expect(plan({ datasetSize: 60000, batchSize: 1024, epochs: 10, privacy }).steps).toBe(586);
  });

  test('the true number of records changes nothing but the range of the indices', () => {
    const options = { datasetSize: 100, batchSize: 10, epochs: 20, key: key(2) };
    const [a, b] = [100, 101].map((records) =>
      plan({ ...options, records, privacy: { noiseMultiplier: 2, delta } }),
    );
    expect([b.steps, b.expectedBatchSize, b.epsilon]).toEqual([a.steps, 10, a.epsilon]);
    expect([...b.sampler].some((batch) => batch.includes(100))).toBe(true);
  });

  test('with noise and a budget, it stops at the last step that fits', () => {
    const step = dpsgd.poisson(dpsgd.gaussian(1.5), { sampleRate: 0.01 });
    fc.assert(
      fc.property(fc.double({ min: 0.3, max: 0.9, noNaN: true }), (epsilon) => {
        const run = plan({ ...size, privacy: { noiseMultiplier: 1.5, epsilon, delta } });
        expect(run.epsilon).toBe(step.repeat(run.steps).epsilonAt(delta));
        expect(run.epsilon).toBeLessThanOrEqual(epsilon);
        expect(step.repeat(run.steps + 1).epsilonAt(delta)).toBeGreaterThan(epsilon);
        expect([...run.sampler]).toHaveLength(run.steps);
      }),
      { seed: 3, numRuns: 4 },
    );
  });

  test('truncation is priced for removing a record and for adding one', () => {
    const sampling = { kind: 'poisson', truncatedBatchSize: 300 } as const;
    const options = { datasetSize: 50000, batchSize: 256, steps: 1000, key: key(4) };
    const run = plan({ ...options, privacy: { noiseMultiplier: 0.8, delta, sampling } });
    // dp_accounting gives 5.5545 for the size 50,000.
    expect(run.epsilon).toBeCloseTo(5.5545, 1);
    for (const datasetSize of [50000, 50001]) {
      const cut = { sampleRate: 256 / 50000, truncatedBatchSize: 300, datasetSize };
      const alone = dpsgd.poisson(dpsgd.gaussian(0.8), cut).repeat(1000);
      expect(run.epsilon).toBeGreaterThanOrEqual(alone.epsilonAt(delta));
    }
    expect(Math.max(...[...run.sampler].map(({ length }) => length))).toBe(300);
  });

  test.each(['block', 'total'] as const)('%s allocation uses each record k times', (allocation) => {
    const sampling = { kind: 'kOutOfT', allocation } as const;
    const run = plan({ ...small, privacy: { noiseMultiplier: 2, delta, sampling } });
    expect(run.process.data).toMatchObject({ kind: 'kOutOfT', k: 3, t: 24, allocation });
    expect(new Set(schedules(run, 200).map(({ length }) => length))).toEqual(new Set([3]));
  });

  test('adaptive clipping is charged for its counts', () => {
    const clipping = { kind: 'adaptive', fractionNoiseStd: 0.1 } as const;
    // Counts with noise 1 and gradients with noise 2.27 are one release with multiplier 1.5.
    const noiseMultiplier = (1.5 ** -2 - 1 / 4) ** -0.5;
    const adaptive = plan({ ...size, privacy: { noiseMultiplier, delta, clipping } });
    const plain = plan({ ...size, privacy: { noiseMultiplier: 1.5, delta } });
    expect(adaptive.epsilon).toBeCloseTo(plain.epsilon, 6);
    const unreachable = (): Plan => plan({ ...size, privacy: { epsilon: 0.1, delta, clipping } });
    expect(unreachable).toThrow(CalibrationError);
    expect(unreachable).toThrow(/fractionNoiseStd/);
  });

  test('adaptive clipping is charged for the count of each group', () => {
    const clipping = { kind: 'adaptive', fractionNoiseStd: 0.1 } as const;
    const clipNorm = [1, 2, 3].map((bound) => ({
      variables: [tf.variable(tf.zeros([1]))],
      clipNorm: bound,
    }));
    // Three counts with noise 1 and gradients with noise 2 are one release with multiplier 1.
    const adaptive = plan({ ...size, privacy: { noiseMultiplier: 2, delta, clipping, clipNorm } });
    const plain = plan({ ...size, privacy: { noiseMultiplier: 1, delta } });
    expect(adaptive.epsilon).toBeCloseTo(plain.epsilon, 6);
  });

  test('a budget that the least noise already meets is not an error', () => {
    const run = plan({ ...size, steps: 1, privacy: { epsilon: 1000, delta } });
    expect(run.noiseMultiplier).toBe(0.05);
    expect(run.epsilon).toBeLessThan(1000);
  });
});

describe("a loop of one's own", () => {
  const weights = tf.variable(tf.zeros([2]));
  const loss = (x: tf.Tensor): tf.Scalar => x.mul(weights).sum();
  const privacy = { noiseMultiplier: 1, delta, clipNorm: 2 };

  test('gets the priced steps and no more', () => {
    const run = plan({ ...small, steps: 2, privacy });
    const clip = run.clippedGrad(loss, { variables: [weights] });
    const release = (): number => tf.tidy(() => run.noise.add(clip(tf.ones([3, 2]))).stddev);
    expect(release()).toBeCloseTo(2 / 25, 5);
    release();
    expect(release).toThrow(BudgetExceededError);
    clip.dispose();
  });

  test('cannot slip in adaptive clipping that was not priced', () => {
    const clip = adaptiveClippedGrad(loss, { variables: [weights], expectedBatchSize: 25 });
    const { noise } = plan({ ...small, privacy });
    expect(() => noise.add(clip(tf.ones([3, 2])))).toThrow(/does not pay/);
    clip.dispose();
  });
});

describe('DP-FTRL', () => {
  test('BandMF with cyclic Poisson calibrates as Opake does', () => {
    const privacy = { epsilon: 3, delta, strategy: bandMfStrategy({ bands: 16 }) };
    const run = plan({ datasetSize: 2000, batchSize: 64, steps: 500, privacy });
    expect(run.sampling).toEqual({ kind: 'cyclicPoisson', groups: 16, sampleRate: 0.512 });
    // Opake prints 4.1981.
    expect(run.noiseMultiplier).toBeCloseTo(4.197, 2);
  });

  test('without amplification the identity is one Gaussian', () => {
    const privacy: Privacy = {
      noiseMultiplier: 2,
      delta,
      strategy: identityStrategy(),
      sampling: 'sequential',
    };
    // Four epochs at σ = 2 are σ = 1, whose closed form is 4.377178.
    const run = plan({ datasetSize: 200, batchSize: 25, epochs: 4, privacy });
    expect(run.epsilon).toBeCloseTo(4.377178, 4);
  });

  test.each([
    ['cyclicPoisson', bsrStrategy({ bandwidth: 4 }), undefined, 4],
    ['bMinSep', bsrStrategy({ bandwidth: 4 }), 'bMinSep', 4],
    ['ballsInBins', bsrStrategy({ bandwidth: 12 }), undefined, 8],
    ['ballsInBins', lambdaCgdStrategy({ lambda: 0.5 }), undefined, 8],
    ['sequential', bltStrategy({ maxBuffers: 2 }), 'sequential', 8],
  ] as const)('%s keeps its separation across epochs', (kind, strategy, sampling, separation) => {
    const privacy = { noiseMultiplier: 3, delta: 1e-2, strategy, sampling };
    const run = plan({ ...small, steps: 21, privacy });
    const steps = schedules(run, 200);
    const gaps = steps.flatMap((own) => own.slice(1).map((step, turn) => step - own[turn]));
    expect(run.sampling.kind).toBe(kind);
    expect(Math.min(...gaps)).toBe(separation);
    expect(Math.max(...steps.flat())).toBe(20);
    expect(runOf('test', run.process).steps).toBe(kind === 'ballsInBins' ? 24 : 21);
  });

  test('a run with too many bins for Monte Carlo still has a default sampler', () => {
    const privacy = { noiseMultiplier: 2, delta, strategy: lambdaCgdStrategy({ lambda: 0.5 }) };
    const run = plan({ datasetSize: 5000, batchSize: 1, epochs: 1, privacy });
    expect(run.sampling).toEqual({ kind: 'sequential', minSep: 5000, maxParticipations: 1 });
  });

  test("the optimizer's momentum and schedule shape the strategy", () => {
    const learningRate = linear({ from: 1, steps: 24 });
    const optimizer = sgd({ learningRate, momentum: 0.9 });
    const privacy = { noiseMultiplier: 2, delta, strategy: bandMfStrategy({ bands: 4 }) };
    const taps = ({ process }: Plan): number[] =>
      (runOf('test', process).strategy.recurrence as { taps: number[] }).taps;
    const learningRates = Array.from({ length: 24 }, (_, step) => 1 - step / 24);
    const fitted = bandMfStrategy({ bands: 4, momentum: 0.9, learningRates });
    const expected = resolveStrategy(fitted, { steps: 24 }).recurrence as { taps: number[] };
    expect(taps(plan({ ...small, privacy, optimizer }))[1]).toBeCloseTo(expected.taps[1], 5);
    expect(taps(plan({ ...small, privacy }))[1]).not.toBeCloseTo(expected.taps[1], 2);
  });
});

describe("strategy: 'auto'", () => {
  const options = { datasetSize: 800, batchSize: 50, epochs: 4, parameterCount: 1000 };
  const auto = (privacy: Partial<Privacy>): Plan =>
    plan({ ...options, privacy: { epsilon: 8, delta: 2e-3, strategy: 'auto', ...privacy } });

  test('takes the least error, and shows its table', () => {
    const run = auto({});
    const table = run.comparison!;
    const [chosen, ...others] = table.filter((row) => row.chosen);
    expect(others).toEqual([]);
    expect(chosen.error).toBe(Math.min(...table.map(({ error }) => error)));
    expect(chosen.mechanism).not.toBe('DP-SGD');
    expect(run.noiseMultiplier).toBe(chosen.noiseMultiplier);
    expect(run.epsilon).toBeLessThanOrEqual(8);
    // Sums of independent noise have the mean variance (steps + 1) / 2.
    const [{ mechanism, noiseMultiplier, error }] = table;
    expect(mechanism).toBe('DP-SGD');
    expect(error).toBeCloseTo((noiseMultiplier * Math.sqrt(65 / 2)) / 50, 8);
  });

  test('keeps to the memory limit', () => {
    const table = auto({ memoryLimit: 8000 }).comparison!;
    expect(Math.max(...table.map(({ memoryBytes }) => memoryBytes))).toBe(8000);
  });

  test('with full batches, DP-SGD is the only candidate', () => {
    const privacy: Privacy = { epsilon: 1, delta, strategy: 'auto' };
    const run = plan({ ...options, batchSize: 800, privacy });
    expect(run.comparison).toMatchObject([{ mechanism: 'DP-SGD', chosen: true }]);
  });
});

describe('refusals', () => {
  const bands = bandMfStrategy({ bands: 4 });
  const blt = bltStrategy();

  test.each<[object, object, RegExp]>([
    [{ batchsize: 1 }, {}, /no option 'batchsize'/],
    [{ batchSize: NaN }, {}, /batchSize must be an integer/],
    [{ batchSize: 201 }, {}, /at most datasetSize/],
    [{ epochs: 1 }, {}, /either epochs or steps/],
    [{ steps: 2 ** 32 + 5 }, {}, /steps must be/],
    [{ steps: undefined, epochs: 1e300 }, {}, /number of steps/],
    [{ key: 42 }, {}, /key\(42\)/],
    [{}, { epsilon: NaN }, /privacy.epsilon/],
    [{}, { epsilon: undefined }, /epsilon, noiseMultiplier, or both/],
    [{}, { delta: 0 }, /privacy.delta/],
    [{}, { clipNorm: -1 }, /privacy.clipNorm/],
    [{}, { clipNorm: [] }, /privacy.clipNorm/],
    [{}, { sigma: 1 }, /no option 'sigma'/],
    [{}, { sampling: 'shuffle' }, /privacy.sampling must be one of/],
    [{}, { clipping: { kind: 'fixed', gamma: 1 } }, /no option 'gamma'/],
    [{}, { sampling: 'ballsInBins' }, /one of 'poisson', 'kOutOfT'/],
    [{}, { strategy: bands, sampling: 'poisson' }, /one of 'cyclicPoisson', 'bMinSep'/],
    [{}, { strategy: blt, sampling: 'cyclicPoisson' }, /one of 'ballsInBins', 'sequential'/],
    [{}, { strategy: bands, clipping: 'adaptive' }, /one bound for the whole run/],
    [{}, { strategy: 'bandMf' }, /must be a strategy/],
    [{}, { strategy: 'auto' }, /parameterCount/],
    [{}, { strategy: 'auto', noiseMultiplier: 1 }, /leave out noiseMultiplier/],
    [{}, { memoryLimit: 1 }, /only to strategy: 'auto'/],
    [{}, { sampling: { kind: 'poisson', truncatedBatchSize: 5 } }, /at least batchSize/],
    [{ records: 210 }, { sampling: { kind: 'poisson', truncatedBatchSize: 60 } }, /exactly/],
    [{ steps: 2 }, { sampling: 'kOutOfT' }, /about 100 records, not 25/],
  ])('%j with privacy %j', (options, privacy, message) => {
    const given = { ...small, ...options, privacy: { epsilon: 3, delta, ...privacy } };
    expect(() => plan(given as PlanOptions)).toThrow(ConfigurationError);
    expect(() => plan(given as PlanOptions)).toThrow(message);
  });

  test.each<Partial<Privacy>>([{}, { sampling: 'kOutOfT' }, { strategy: bands }])(
    'a budget that the noise cannot meet, with %j',
    (privacy) => {
      const impossible = { epsilon: 0.01, noiseMultiplier: 1, delta, ...privacy };
      expect(() => plan({ ...small, privacy: impossible })).toThrow(BudgetExceededError);
    },
  );
});
