import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import {
  AccountingError,
  bsrStrategy,
  calibrate,
  type Calibration,
  dpftrl,
  type DpProcess,
  dpsgd,
  epsilonBudget,
  identityStrategy,
  lambdaCgdStrategy,
} from '../../../../lib/accounting';
import { addon } from '../../../../lib/privacy/accounting/dpftrl/addon';
import { minSepModel, tiltableMinSep } from '../../../../lib/privacy/accounting/dpftrl/b-min-sep';
import {
  binModel,
  tiltableBins,
  uniformBound,
} from '../../../../lib/privacy/accounting/dpftrl/balls-in-bins';
import { confidenceBand } from '../../../../lib/privacy/accounting/dpftrl/bounds';
import {
  addBound,
  sampledAnswer,
  tiltedAnswer,
} from '../../../../lib/privacy/accounting/dpftrl/tilting';
import { resolveSettings } from '../../../../lib/privacy/accounting/settings';
import { runSync } from '../../../../lib/privacy/accounting/task';
import { resolveStrategy } from '../../../../lib/privacy/strategies';
import { deltaOf, expectBetween } from './losses';

const coarse = { mcResolution: 1e-3 };
const defaults = resolveSettings('test');
const at = (delta: number) => ({ metric: 'epsilon', delta }) as const;

const lambdaRun = (sigma: number, bins: number, lambda = 0.9): DpProcess =>
  dpftrl.ballsInBins(dpftrl.mfGaussian(sigma, lambdaCgdStrategy({ lambda })), {
    bins,
    steps: 4 * bins,
  });
const minSepRun = (sigma: number, participationRate = 0.05): DpProcess =>
  dpftrl.bMinSep(dpftrl.mfGaussian(sigma, bsrStrategy({ bandwidth: 4 })), {
    participationRate,
    steps: 24,
  });

afterEach(() => jest.restoreAllMocks());

describe('against the exact price of the identity strategy', () => {
  const exact = dpftrl.ballsInBins(dpftrl.mfGaussian(2, identityStrategy()), {
    bins: 8,
    steps: 32,
  });
  const model = binModel(resolveStrategy(identityStrategy(), { steps: 32 }), 8);
  const subject = tiltableBins(model, 2);

  test.each([1e-2, 1e-5, 1e-7])('tilted sampling is just above it at δ = %d', (delta) => {
    const epsilon = exact.epsilonAt(delta);
    const sampled = runSync(sampledAnswer(subject, at(delta), defaults));
    expectBetween(sampled, epsilon, epsilon * 1.08);
  });

  test.each([0, 0.5, 1.2])('each direction bounds its own δ(%d)', (epsilon) => {
    const settings = resolveSettings('test', { mcResolution: 1e-4 });
    const query = { metric: 'delta', epsilon } as const;
    for (const direction of ['remove', 'add'] as const) {
      const truth = deltaOf(exact.pld()[direction], epsilon);
      const bound = runSync(tiltedAnswer(subject, direction, epsilon, query, settings));
      expectBetween(bound, truth, truth * 1.3);
    }
    expect(addBound(subject, query)).toBeGreaterThan(deltaOf(exact.pld().add, epsilon));
  });

  test('the band is above it, and the single query is the tighter', () => {
    const settings = resolveSettings('test', { mcResolution: 1e-4 });
    const band = runSync(confidenceBand(model, 2, settings, undefined));
    for (const epsilon of [0, 0.5, 1, 2, 4]) {
      const [removing, adding] = (['remove', 'add'] as const).map((name) => {
        const { offset, step } = band[name];
        const bound = deltaOf({ ...band[name], lowestLoss: offset * step }, epsilon);
        const truth = deltaOf(exact.pld()[name], epsilon);
        expectBetween(bound, truth, 1.5 * truth + 3e-4);
        return bound;
      });
      const single = runSync(sampledAnswer(subject, { metric: 'delta', epsilon }, settings));
      expectBetween(single, exact.deltaAt(epsilon), Math.max(removing, adding) * 1.1);
    }
  });

  test('the bounds that need no sampling', () => {
    expect(addBound(subject, at(1e-5))).toBeCloseTo(1.794, 3);
    expect(runSync(uniformBound(model, 2, at(1e-5), defaults))).toBeCloseTo(2.3877, 3);
  });

  test('over many seeds, bounds at 50% confidence fail less often than that', () => {
    const truth = exact.epsilonAt(0.01);
    const answers = Array.from({ length: 60 }, (_, seed) => {
      const settings = resolveSettings('test', {
        seed,
        mcResolution: 0.005,
        mcFailureProbability: 0.5,
      });
      return runSync(tiltedAnswer(subject, 'remove', truth, at(0.01), settings));
    });
    expect(new Set(answers).size).toBeGreaterThan(50);
    expect(answers.filter((epsilon) => epsilon < truth).length).toBeLessThan(15);
  });
});

test('b-min-sep with one band is just above Poisson sampling, in each direction', () => {
  const exact = dpsgd.poisson(dpsgd.gaussian(1), { sampleRate: 0.1 }).repeat(20);
  const model = minSepModel(resolveStrategy(identityStrategy(), { steps: 20 }), 0.1);
  const subject = tiltableMinSep(model, 1);
  const settings = resolveSettings('test', { mcResolution: 1e-4 });
  const epsilon = exact.epsilonAt(1e-3);
  expectBetween(runSync(sampledAnswer(subject, at(1e-3), settings)), epsilon, epsilon * 1.08);

  const query = { metric: 'delta', epsilon: 0.8 } as const;
  const adding = deltaOf(exact.pld().add, 0.8);
  expectBetween(runSync(tiltedAnswer(subject, 'add', 0.8, query, settings)), adding, adding * 1.2);
  expect(addBound(subject, query)).toBeGreaterThan(adding);
});

test('b-min-sep at the highest rate is balls in bins', () => {
  const noise = dpftrl.mfGaussian(3, bsrStrategy({ bandwidth: 4 }));
  const [minSep, bins] = [
    dpftrl.bMinSep(noise, { participationRate: 0.25, steps: 24 }),
    dpftrl.ballsInBins(noise, { bins: 4, steps: 24 }),
  ].map((run) => run.deltaAt(0.5, { mcResolution: 1e-4 }));
  expect(minSep / bins).toBeCloseTo(1, 1);
});

describe('λ-CGD at σ = 2 over 4 epochs', () => {
  // From NumPy: a plain estimate from 6 million samples, and the bounds without sampling.
  test.each([
    [20, 3.95, 4.14, 4.0787, 4.6342],
    [100, 2.05, 2.19, 2.0912, 4.1216],
  ])('with %i bins', (bins, estimate, plainBound, adding, uniform) => {
    expectBetween(lambdaRun(2, bins).epsilonAt(1e-5), estimate - 0.06, plainBound + 0.03);
    const model = binModel(
      resolveStrategy(lambdaCgdStrategy({ lambda: 0.9 }), { steps: 4 * bins }),
      bins,
    );
    expect(addBound(tiltableBins(model, 2), at(1e-5))).toBeCloseTo(adding, 3);
    expect(runSync(uniformBound(model, 2, at(1e-5), defaults))).toBeCloseTo(uniform, 2);
  });

  test('a correlation near 0 is priced near the identity', () => {
    expectBetween(lambdaRun(2, 8, 1e-4).epsilonAt(1e-5), 2.387, 2.39);
  });
});

describe('a sampled process', () => {
  test('states its confidence and resolution', () => {
    const run = minSepRun(2);
    expect(run.failureProbability()).toBe(1e-6);
    expect(run.compose(lambdaRun(2, 4)).failureProbability()).toBe(2e-6);
    expectBetween(run.pld(coarse).remove.infinityMass, 0.999e-3, 1.001e-3);
  });

  test('composes, and answers every metric', () => {
    const [run, other] = [lambdaRun(3, 5), dpsgd.gaussian(2)];
    const [alone, both] = [run, run.compose(other)].map((p) => p.epsilonAt(1e-3, coarse));
    expectBetween(both, alone + 0.1, alone + other.epsilonAt(1e-3));
    expectBetween(run.betaAt(0.1, coarse), 0.9 - run.advantage(coarse) - 0.05, 0.9);
    expect(run.riskAt(0.5, coarse)).toBeCloseTo((1 - run.advantage(coarse)) / 2, 12);
  });

  test.each([
    ['balls in bins', (sigma: number) => lambdaRun(sigma, 4)],
    ['b-min-sep', minSepRun],
  ])('%s falls steadily with σ, from none to far too much', (_, run) => {
    const epsilons = [0, 1e-3, 0.02, 0.3, 3, 30, 1e4, 1e300].map((sigma) =>
      run(sigma).epsilonAt(1e-3, coarse),
    );
    expect(epsilons).toEqual(epsilons.toSorted((a, b) => b - a));
    expect([epsilons[0], epsilons.at(-1)]).toEqual([Infinity, 0]);
    expect([run(1).epsilonAt(0), run(1).epsilonAt(1)]).toEqual([Infinity, 0]);
    expect(run(1).deltaAt(1e6, coarse)).toBeLessThan(1e-200);
  });

  test('refuses a δ that no number of samples could reach', () => {
    expect(() => minSepRun(1).epsilonAt(1e-30)).toThrow(AccountingError);
  });

  test('gives the same bits at any thread count', () => {
    const runs = [lambdaRun(2, 10), minSepRun(2)];
    const script = `
      const { processFromJSON } = require(${JSON.stringify(join(__dirname, '../../../../lib/accounting'))});
      const runs = JSON.parse(process.argv[1]).map(processFromJSON);
      console.log(JSON.stringify(runs.map((run) => run.epsilonAt(1e-3, { mcResolution: 1e-3 }))));`;
    for (const threads of ['1', '5']) {
      const output = execFileSync(
        process.execPath,
        ['--require', 'tsx/cjs', '-e', script, JSON.stringify(runs)],
        {
          env: { ...process.env, OMP_NUM_THREADS: threads },
        },
      );
      expect(JSON.parse(String(output))).toEqual(runs.map((run) => run.epsilonAt(1e-3, coarse)));
    }
  });

  test('reports progress in the background, and agrees with the blocking query', async () => {
    const fractions: number[] = [];
    const settings = { mcResolution: 5e-5 };
    const onProgress = (fraction: number): number => fractions.push(fraction);
    const epsilon = await minSepRun(2).epsilonAtAsync(1e-3, { ...settings, onProgress });
    expect(fractions.length).toBeGreaterThan(1);
    expect(fractions).toEqual([...fractions.toSorted().slice(0, -1), 1]);
    // A setting that sampling ignores, so that the answer is not read from the cache.
    expect(minSepRun(2).epsilonAt(1e-3, { ...settings, maxGridSize: 1e6 })).toBe(epsilon);
  });

  test('warns of a very long run, which can be aborted', async () => {
    const warn = jest.spyOn(process, 'emitWarning').mockImplementation();
    const controller = new AbortController();
    const onProgress = jest.fn(() => controller.abort(new Error('enough')));
    const query = minSepRun(2.5).epsilonAtAsync(1e-9, {
      seed: 9,
      signal: controller.signal,
      onProgress,
    });
    await expect(query).rejects.toThrow('enough');
    expect(onProgress).toHaveBeenCalledTimes(1);
    expect(warn.mock.calls).toEqual([
      [expect.stringMatching(/needs \d{9,} samples/), { code: 'HUSHGRAD_MC_SAMPLES' }],
    ]);
  });
});

describe.each([
  ['sampleBallsInBins', (sigma: number) => lambdaRun(sigma, 4)],
  ['sampleBMinSep', minSepRun],
] as const)('calibration with %s', (name, run) => {
  let attempt = 0;
  function calibrated(): { result: Calibration; reused: number; warnings: unknown[] } {
    const warn = jest.spyOn(process, 'emitWarning').mockImplementation();
    const sample = jest.spyOn(addon(), name);
    // A setting that sampling ignores, so that no answer is read from the cache of results.
    const settings = { mcResolution: 2e-3, maxGridSize: 1e6 + attempt++ };
    const result = calibrate(epsilonBudget(2, 0.01), run, { min: 0.3, max: 10 }, settings);
    expectBetween(run(result.param).epsilonAt(0.01, settings), 1.9, 2);
    const reused = sample.mock.calls.filter((call) => call[8] === 1).length;
    const warnings = warn.mock.calls.map(([message]) => message);
    jest.restoreAllMocks();
    return { result, reused, warnings };
  }

  afterEach(() => {
    delete process.env.HUSHGRAD_MC_CACHE_BYTES;
    dpftrl.setMonteCarloCache({});
  });

  test('reuses its draws within the cap, and the cap never changes the result', () => {
    const { result, reused, warnings } = calibrated();
    expect(reused).toBeGreaterThan(3);
    expect(warnings).toEqual([]);

    process.env.HUSHGRAD_MC_CACHE_BYTES = '0';
    expect(calibrated()).toEqual({ result, reused: 0, warnings: [] });

    dpftrl.setMonteCarloCache({ maxBytes: 1000 });
    const tooSmall = expect.stringMatching(/needs \d+ bytes, above the cap of 1000/);
    expect(calibrated()).toEqual({ result, reused: 0, warnings: [tooSmall] });
  });

  test('refuses a cap that is not a number of bytes', () => {
    process.env.HUSHGRAD_MC_CACHE_BYTES = '4GB';
    expect(calibrated).toThrow(/HUSHGRAD_MC_CACHE_BYTES must be an integer/);
  });
});
