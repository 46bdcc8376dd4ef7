import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  bandMfStrategy,
  bisrStrategy,
  bltStrategy,
  bsrStrategy,
  calibrate,
  ConfigurationError,
  dpftrl,
  type DpProcess,
  dpsgd,
  epsilonBudget,
  FormatError,
  identityStrategy,
  lambdaCgdStrategy,
  processFromJSON,
} from '../../../../lib/accounting';
import { runOf } from '../../../../lib/privacy/accounting/dpftrl/run';

const { mfGaussian } = dpftrl;
const bsr = mfGaussian(2, bsrStrategy({ bandwidth: 4 }));
const cyclic = (sigma: number): DpProcess =>
  dpftrl.poisson(mfGaussian(sigma, bandMfStrategy({ bands: 16 })), {
    sampleRate: 0.512,
    steps: 500,
  });
const unamplified = mfGaussian(2, bsrStrategy({ bandwidth: 4 }), {
  steps: 12,
  minSep: 3,
  maxParticipations: 3,
});

describe('prices that need no sampling', () => {
  test('no amplification counts every participation, as dp_accounting does', () => {
    expect(unamplified.epsilonAt(1e-5)).toBeCloseTo(5.388547, 5);
  });

  test('cyclic Poisson matches dp_accounting, and calibrates', () => {
    expect(cyclic(4.1981).epsilonAt(1e-5)).toBeCloseTo(2.99921, 4);
    const { param } = calibrate(epsilonBudget(3, 1e-5), cyclic, { min: 0.5, max: 50 });
    expect(param).toBeCloseTo(4.197168, 3);
  });

  test('cyclic Poisson divides by the column norm, and counts a last short cycle', () => {
    const step = dpsgd.poisson(dpsgd.gaussian(2 / Math.sqrt(1.48828125)), { sampleRate: 0.2 });
    const epsilon = dpftrl.poisson(bsr, { sampleRate: 0.2, steps: 41 }).epsilonAt(1e-5);
    expect(epsilon).toBeCloseTo(step.repeat(11).epsilonAt(1e-5), 6);
  });

  test('balls in bins is exact for independent noise', () => {
    for (const strategy of [identityStrategy(), lambdaCgdStrategy({ lambda: 0 })]) {
      const run = dpftrl.ballsInBins(mfGaussian(2, strategy), { bins: 100, steps: 400 });
      expect(run.epsilonAt(1e-5)).toBeCloseTo(0.62103, 3);
      expect(run.failureProbability()).toBe(0);
    }
  });

  test('one bin, one band and a rate of 0 are priced in closed form', () => {
    const everyStep = mfGaussian(2, bsrStrategy({ bandwidth: 4 }), { steps: 6 });
    expect(dpftrl.ballsInBins(bsr, { bins: 1, steps: 6 }).epsilonAt(1e-5)).toBe(
      everyStep.epsilonAt(1e-5),
    );
    const oneBand = dpftrl.bMinSep(mfGaussian(0.8, identityStrategy()), {
      participationRate: 0.01,
      steps: 1000,
    });
    expect(oneBand.epsilonAt(1e-5)).toBeCloseTo(3.141018, 3);
    expect(dpftrl.bMinSep(bsr, { participationRate: 0, steps: 8 }).epsilonAt(1e-5)).toBe(0);
  });

  test('the workload changes ε only through the coefficients', () => {
    const tuned = bandMfStrategy({
      bands: 16,
      momentum: 0.9,
      learningRates: Array(500).fill(1e-3),
    });
    const run = dpftrl.poisson(mfGaussian(4, tuned), { sampleRate: 0.512, steps: 500 });
    expect(run.epsilonAt(1e-5)).toBeCloseTo(cyclic(4).epsilonAt(1e-5), 6);
  });
});

test('a process describes its run', () => {
  const sampling = (run: DpProcess): unknown => runOf('test', run).sampling;
  expect(runOf('test', cyclic(3))).toMatchObject({ noiseMultiplier: 3, steps: 500 });
  expect(sampling(cyclic(3))).toEqual({ scheme: 'cyclicPoisson', groups: 16, sampleRate: 0.512 });
  expect(sampling(unamplified)).toEqual({ scheme: 'fixed', minSep: 3, maxParticipations: 3 });
  expect(sampling(dpftrl.ballsInBins(bsr, { bins: 5, steps: 10 }))).toEqual({
    scheme: 'ballsInBins',
    bins: 5,
  });
  expect(sampling(dpftrl.bMinSep(bsr, { participationRate: 0.05, steps: 10 }))).toEqual({
    scheme: 'bMinSep',
    minSep: 4,
    participationRate: 0.05,
    joinProbability: expect.closeTo(1 / 17, 15),
  });
});

const lambda = mfGaussian(1, lambdaCgdStrategy({ lambda: 0.5 }));
test.each<[() => unknown, RegExp]>([
  [() => bsr.epsilonAt(1e-5), /no run to price/],
  [() => bsr.compose(dpsgd.gaussian(1)).deltaAt(1), /no run to price/],
  [() => runOf('noise', bsr), /no run to price/],
  [() => runOf('noise', cyclic(1).compose(cyclic(2))), /noise needs the process of one whole run/],
  [() => cyclic(1).repeat(500), /whole run/],
  [() => dpftrl.poisson(lambda, { sampleRate: 0.1, steps: 10 }), /banded.*dpftrl.ballsInBins/],
  [() => dpftrl.poisson(mfGaussian(1, bltStrategy()), { sampleRate: 0.1, steps: 10 }), /banded/],
  [
    () =>
      dpftrl.bMinSep(mfGaussian(1, bisrStrategy({ bandwidth: 2 })), {
        participationRate: 0.1,
        steps: 10,
      }),
    /banded/,
  ],
  [() => dpftrl.poisson(unamplified, { sampleRate: 0.1, steps: 12 }), /third argument/],
  [
    () => dpftrl.poisson(dpsgd.gaussian(1), { sampleRate: 0.1, steps: 12 }),
    /takes dpftrl.mfGaussian/,
  ],
  [() => dpsgd.poisson(bsr, { sampleRate: 0.1 }), /takes dpsgd.gaussian/],
  [() => dpsgd.adaclip(unamplified, { expectedBatchSize: 10 }), /takes dpsgd.gaussian/],
  [() => dpftrl.poisson(bsr, { sampleRate: 1.2, steps: 12 }), /active group: 4 ×/],
  [
    () => dpftrl.poisson(bsr, { sampleRate: 0.1, steps: 12, truncatedBatchSize: 5 } as never),
    /no option/,
  ],
  [() => dpftrl.ballsInBins(bsr, { bins: 5, steps: 12 }), /multiple of bins.*15 steps/],
  [
    () => dpftrl.ballsInBins(lambda, { bins: 5000, steps: 5000 }),
    /bins must be an integer in \[1, 4096\]/,
  ],
  [() => dpftrl.bMinSep(bsr, { participationRate: 0.3, steps: 12 }), /one step in 4/],
  [() => mfGaussian(NaN, identityStrategy()), /noiseMultiplier/],
  [() => mfGaussian(1, { bands: 4 } as never), /must be a strategy/],
  [() => mfGaussian(1, identityStrategy(), { minSep: 2 } as never), /steps/],
])('invalid use %# is refused', (call, message) => {
  expect(call).toThrow(ConfigurationError);
  expect(call).toThrow(message);
});

describe('stored processes', () => {
  const stored = JSON.parse(readFileSync(join(__dirname, 'fixtures/processes-v1.json'), 'utf8'));
  const edited = (name: string, strategy: object, rest = {}): DpProcess => {
    const { process } = stored[name].json;
    return processFromJSON({
      version: 1,
      process: { ...process, ...rest, strategy: { ...process.strategy, ...strategy } },
    });
  };

  test.each(['mfGaussian', 'cyclicPoisson', 'ballsInBins', 'bMinSep'])(
    '%s opens, with the ε it had',
    (name) => {
      const { json, epsilon, delta } = stored[name];
      const run = processFromJSON(json);
      expect(JSON.parse(JSON.stringify(run))).toEqual(json);
      // Only a Monte Carlo bound may move, with its samples.
      const digits = run.failureProbability() > 0 ? 1 : 4;
      expect(run.epsilonAt(delta, { mcResolution: 1e-4 }) / epsilon).toBeCloseTo(1, digits);
    },
  );

  test("an amplifier's input opens", () => {
    const run = dpftrl.poisson(processFromJSON(stored.mfRecipe.json), {
      sampleRate: 0.1,
      steps: 8,
    });
    expect(run.toJSON()).toEqual(dpftrl.poisson(bsr, { sampleRate: 0.1, steps: 8 }).toJSON());
  });

  test('optimised coefficients come back to the last bit', () => {
    const run = mfGaussian(1, bltStrategy({ momentum: 0.9 }), { steps: 200, minSep: 50 });
    expect(runOf('test', processFromJSON(JSON.stringify(run)))).toEqual(runOf('test', run));
  });

  test('ε follows the stored coefficients, whatever their label', () => {
    const recurrence = { form: 'pastOutputs', taps: [3, 4] };
    const run = edited(
      'mfGaussian',
      { name: 'identity', recurrence },
      { noiseMultiplier: 5, maxParticipations: 1 },
    );
    expect(run.epsilonAt(1e-5)).toBeCloseTo(4.377178, 5);
  });

  test.each<[object, RegExp]>([
    [{ recurrence: { form: 'pastOutputs', taps: [] } }, /taps must be an array/],
    [{ recurrence: { form: 'pastOutputs', taps: [0, 1] } }, /taps\[0\]/],
    [{ recurrence: { form: 'pastOutputs', taps: [1, null] } }, /taps\[1\]/],
    [{ recurrence: { form: 'pastOutputs', taps: [1e-200] } }, /unstable/],
    [{ recurrence: { form: 'pastOutputs', taps: [1, 3] } }, /unstable/],
    [{ recurrence: { form: 'pastInputs', taps: [1, -0.5] }, name: 'bandMf' }, /needs a banded/],
    [
      { recurrence: { form: 'buffers', decays: [0.5], weights: [0.1, 0.1] } },
      /one weight for each/,
    ],
    [{ recurrence: { form: 'buffers', decays: [1.5], weights: [0.1] } }, /decays\[0\]/],
    [{ recurrence: null }, /recurrence.form/],
    [{ normalized: true }, /normalized/],
    [{ steps: 1e12 }, /steps/],
    [{ sensitivity: 0.001 }, /no option 'sensitivity'/],
  ])('a strategy with %j is refused', (change, message) => {
    expect(() => edited('cyclicPoisson', change)).toThrow(FormatError);
    expect(() => edited('cyclicPoisson', change)).toThrow(message);
  });
});
