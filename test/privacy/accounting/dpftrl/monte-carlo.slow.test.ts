// Monte Carlo at its default settings, which takes millions of samples.
import {
  bandMfStrategy,
  calibrate,
  dpftrl,
  type DpProcess,
  dpsgd,
  epsilonBudget,
  identityStrategy,
  lambdaCgdStrategy,
} from '../../../../lib/accounting';
import { minSepModel, tiltableMinSep } from '../../../../lib/privacy/accounting/dpftrl/b-min-sep';
import { binModel, tiltableBins } from '../../../../lib/privacy/accounting/dpftrl/balls-in-bins';
import { sampledAnswer } from '../../../../lib/privacy/accounting/dpftrl/tilting';
import { resolveSettings } from '../../../../lib/privacy/accounting/settings';
import { runSync } from '../../../../lib/privacy/accounting/task';
import { resolveStrategy } from '../../../../lib/privacy/strategies';
import { deltaOf, draw, expectBetween, expectMean, hockeyStick } from './losses';

const query = { metric: 'epsilon', delta: 1e-5 } as const;
const defaults = resolveSettings('test');
const lambdaRun = (sigma: number, bins: number): DpProcess =>
  dpftrl.ballsInBins(dpftrl.mfGaussian(sigma, lambdaCgdStrategy({ lambda: 0.9 })), {
    bins,
    steps: 4 * bins,
  });

test('both samplers are a little below the bounds of Opake 0.16.1', () => {
  const noise = dpftrl.mfGaussian(1, bandMfStrategy({ bands: 8 }));
  const minSep = dpftrl.bMinSep(noise, { participationRate: 0.02, steps: 128 });
  expectBetween(minSep.epsilonAt(1e-5), 0.93 * 4.1019, 4.1019);
  // A plain estimate in NumPy, with no allowance for error, gave 2.05.
  expectBetween(lambdaRun(2, 100).epsilonAt(1e-5), 2.05 - 0.03, 2.2276);
});

test('the confidence band gives the ε that NumPy did, 4.24, to within sampling error', () => {
  // The band rests on the few largest samples, so one seed's ε varies by about 0.05.
  const bands = [42, 43, 44, 45, 46].map(
    (seed) => lambdaRun(2, 20).pld({ mcResolution: 5e-6, seed }).remove,
  );
  const medianDelta = (epsilon: number): number =>
    bands.map((band) => deltaOf(band, epsilon)).sort((a, b) => a - b)[2];
  expect(medianDelta(4.16)).toBeGreaterThan(1e-5);
  expect(medianDelta(4.32)).toBeLessThan(1e-5);
});

test('b-min-sep with one band is just above Poisson sampling', () => {
  const exact = dpsgd.poisson(dpsgd.gaussian(0.8), { sampleRate: 0.05 }).repeat(50).epsilonAt(1e-5);
  const model = minSepModel(resolveStrategy(identityStrategy(), { steps: 50 }), 0.05);
  expectBetween(
    runSync(sampledAnswer(tiltableMinSep(model, 0.8), query, defaults)),
    exact,
    1.12 * exact,
  );
});

test.each([
  [0.3, 8],
  [0.7, 64],
  [1, 2],
  [3, 30],
  [20, 8],
])(
  'tilting is just above the exact identity at σ = %d with %i bins, for every seed',
  (sigma, bins) => {
    const exact = dpsgd.kOutOfT(dpsgd.gaussian(sigma), { k: 1, t: bins }).epsilonAt(1e-5);
    const model = binModel(resolveStrategy(identityStrategy(), { steps: bins }), bins);
    for (const seed of [1, 2, 3]) {
      expectBetween(
        runSync(sampledAnswer(tiltableBins(model, sigma), query, { ...defaults, seed })),
        exact,
        1.12 * exact,
      );
    }
  },
);

test('tilted b-min-sep lies between a plain estimate and the plain confidence band', () => {
  const strategy = bandMfStrategy({ bands: 6 });
  const run = dpftrl.bMinSep(dpftrl.mfGaussian(1.5, strategy), {
    participationRate: 0.05,
    steps: 60,
  });
  const epsilon = run.epsilonAt(1e-3);
  expect(deltaOf(run.pld().remove, epsilon)).toBeGreaterThan(1e-3);
  const model = minSepModel(resolveStrategy(strategy, { steps: 60 }), 0.05);
  const plain = draw(model, 1.5, { blocks: 2 ** 14, firstBlock: 2 ** 30 });
  expectMean(hockeyStick(epsilon, plain.remove, plain.removeWeights), 0.97e-3);
});

test('a calibrated σ holds on fresh draws', () => {
  const run = (sigma: number): DpProcess => lambdaRun(sigma, 20);
  const { param } = calibrate(epsilonBudget(3, 1e-5), run, { min: 0.3, max: 30 });
  expectBetween(run(param).epsilonAt(1e-5), 2.9, 3);
  expectBetween(run(param).epsilonAt(1e-5, { seed: 1234, mcResolution: 1e-7 }), 2.85, 3);
});
