import {
  advantageBudget,
  betaBudget,
  type Budget,
  calibrate,
  CalibrationError,
  deltaBudget,
  dpsgd,
  type DpProcess,
  epsDelta,
  epsilonBudget,
  laplace,
  riskBudget,
} from '../../../lib/accounting';
import { basicKinds } from '../../../lib/privacy/accounting/basic-kinds';
import type { Kind } from '../../../lib/privacy/accounting/kind';
import type { Task } from '../../../lib/privacy/accounting/task';
import { expectNear, expectTightBound } from './exact';
import { step } from './steps';

const budget = epsilonBudget(3, 1e-5);
const range = { min: 0.1, max: 10 };

test.each([
  [0.01, 1000, 0.813585],
  [0.512, 32, 4.197168],
])('rate %d and %d steps need the σ that dp_accounting finds', (rate, steps, sigma) => {
  const run = (noise: number): DpProcess => step(noise, rate).repeat(steps);
  const { param, achieved, converged } = calibrate(budget, run, { ...range, tolerance: 1e-7 });
  expectNear(param, sigma);
  expect([achieved, converged]).toEqual([run(param).epsilonAt(1e-5), true]);
  expectTightBound(3, achieved, 1e-7);
});

// Each limit is that metric of one Gaussian with σ = 1.
test.each<[Budget, (process: DpProcess) => number, number, 1 | -1]>([
  [epsilonBudget(4.377178, 1e-5), (p) => p.epsilonAt(1e-5), 4.377178, 1],
  [deltaBudget(0.12693674, 1), (p) => p.deltaAt(1), 0.12693674, 1],
  [advantageBudget(0.382925), (p) => p.advantage(), 0.382925, 1],
  [betaBudget(0.907638, 0.01), (p) => p.betaAt(0.01), 0.907638, -1],
  [riskBudget(0.253004, 0.3), (p) => p.riskAt(0.3), 0.253004, -1],
])(
  '%j is met from the safe side, whichever way the parameter runs',
  (goal, metric, limit, sign) => {
    expectNear(calibrate(goal, dpsgd.gaussian, range).param, 1, 1e-3);
    for (const [family, search] of [
      [(sigma: number) => step(sigma, 0.1).repeat(100), { min: 0.3, max: 10 }],
      [(rate: number) => step(2, rate).repeat(100), { min: 0, max: 1 }],
    ] as const) {
      const { param, achieved } = calibrate(goal, family, search);
      expect(metric(family(param))).toBe(achieved);
      expect(sign * (limit - achieved)).toBeGreaterThanOrEqual(0);
      expectNear(achieved, limit, 1e-4);
    }
  },
);

test('finds the last number of steps that fits', () => {
  const run = (steps: number): DpProcess => step(1, 0.01).repeat(steps);
  const { param } = calibrate(budget, run, { min: 0, max: 1e6, integer: true });
  expect(run(param).epsilonAt(1e-5)).toBeLessThanOrEqual(3);
  expect(run(param + 1).epsilonAt(1e-5)).toBeGreaterThan(3);
});

test('finds the first integer when more is safer', () => {
  const search = { min: 1, max: 1000, integer: true };
  expect(calibrate(epsilonBudget(0.03, 0), laplace, search).param).toBe(34);
});

test('ends on the safe side of a jump, where no slope leads to the answer', () => {
  const search = { min: 1, max: 1000, integer: true };
  for (const edge of [1, 2, 37, 500, 501, 999]) {
    const jump = (below: number, above: number) =>
      calibrate(epsilonBudget(3, 0), (n) => epsDelta(n <= edge ? below : above), search);
    expect(jump(1, 5)).toMatchObject({ param: edge, achieved: 1 });
    expect(jump(5, 1)).toMatchObject({ param: edge + 1, achieved: 1 });
  }
});

test('finds the edge of a budget of zero', () => {
  const { param } = calibrate(deltaBudget(0, 0.5), laplace, range);
  expectTightBound(param, 2, 1.1e-4);
});

test('uses the settings that it is given', () => {
  const run = (sigma: number): DpProcess => step(sigma, 0.01).repeat(1000);
  const coarse = { discretization: 0.05 };
  const { param, achieved } = calibrate(budget, run, range, coarse);
  expect(param).toBeGreaterThan(0.85);
  expect(run(param).epsilonAt(1e-5, coarse)).toBe(achieved);
});

test('a small ε over a wide range, with infinite ε at one end', () => {
  const run = (sigma: number): DpProcess => step(sigma, 0.01).repeat(1000);
  const { achieved } = calibrate(epsilonBudget(0.01, 1e-5), run, { min: 0, max: 1000 });
  expectTightBound(0.01, achieved, 1.01e-4);
});

test('a value that the accountant refuses counts as unsafe', () => {
  const run = (steps: number): DpProcess => step(5, 0.1).repeat(steps);
  const search = { min: 1, integer: true };
  const { param } = calibrate(budget, run, { ...search, max: 1e4 });
  expect(calibrate(budget, run, { ...search, max: 1e15 }, { maxGridSize: 3e5 }).param).toBe(param);
});

test.each([
  { tolerance: 0 },
  { tolerance: NaN },
  { tolerance: 1 },
  { maxIterations: 0 },
  { maxIterations: 1.5 },
  { min: 10 },
  { max: Infinity },
  { integer: true },
])('%j is refused before any evaluation', (change) => {
  const family = jest.fn(dpsgd.gaussian);
  expect(() => calibrate(budget, family, { ...range, ...change })).toThrow(CalibrationError);
  expect(family).not.toHaveBeenCalled();
});

test.each<[string, (x: number) => number, object, RegExp]>([
  ['flat', () => 5, {}, /flat.* 5 at 0.1, 5 at 10/],
  ['unreachable', (x) => 4 + x, {}, /neither end.* 4.1 at 0.1, 14 at 10/],
  ['already met', (x) => x / 10, {}, /both ends.* 0.01 at 0.1, 1 at 10/],
  ['not monotone', (x) => (x > 0.1 && x < 10 ? 50 : x), {}, /not monotone.* 0.1 at 0.1, 10 at 10/],
  ['broken by a jump', (x) => (x < 2 ? 1 : 5), { maxIterations: 200 }, /jumps.* 1 at 0.1, 5 at 10/],
  ['cut short', Math.expm1, { maxIterations: 1, tolerance: 1e-12 }, /did not converge in 1 /],
])('a search that is %s says so, with both ends', (_, epsilon, options, message) => {
  const search = (): unknown =>
    calibrate(epsilonBudget(3, 0), (x) => epsDelta(epsilon(x)), { ...range, ...options });
  expect(search).toThrow(CalibrationError);
  expect(search).toThrow(message);
});

describe('with Monte Carlo', () => {
  // Stands an estimator in for the Laplace kind, to see what the search asks of it.
  const kind = basicKinds.laplace as Kind<{ noiseMultiplier: number }>;
  const asked: { param: number; failure: number }[] = [];
  const estimateWith = (estimate: (param: number, failure: number) => number): void => {
    asked.length = 0;
    kind.monteCarlo = () => true;
    // eslint-disable-next-line require-yield
    kind.answer = function* ({ noiseMultiplier: param }, _, settings): Task<number> {
      asked.push({ param, failure: settings.mcFailureProbability });
      return estimate(param, settings.mcFailureProbability);
    };
  };
  afterEach(() => {
    delete kind.monteCarlo;
    delete kind.answer;
  });

  test('it bisects, and the probes share the failure probability', () => {
    estimateWith((param) => 1 / param);
    const { param } = calibrate(budget, laplace, range, { seed: 1 });
    expectTightBound(param, 1 / 3, 0.0102);
    const probes = asked.filter(({ failure }) => failure < 1e-6);
    expect(probes.reduce((sum, { failure }) => sum + failure, 0)).toBeLessThanOrEqual(1e-6);
    expect(probes.map((probe) => probe.param)).toContain(param);
    [0.1, 10, 1, 10 ** -0.5].forEach((point, i) => expectNear(probes[i].param, point, 1e-12));
  });

  test('it ends on the safe integer, whichever side its last probe fell on', () => {
    estimateWith((param) => 100 / param);
    for (const least of [7, 8, 9, 10]) {
      const limit = epsilonBudget(100 / least, 1e-5);
      const search = { min: 1, max: 100, integer: true };
      expect(calibrate(limit, laplace, search, { seed: 3 }).param).toBe(least);
    }
  });

  test('the result also passes the caller’s own query, which draws differently', () => {
    estimateWith((param, failure) => (failure === 1e-6 ? 1.008 : 1) / param);
    const { param, achieved } = calibrate(budget, laplace, range, { seed: 2 });
    expect(laplace(param).epsilonAt(1e-5, { seed: 2 })).toBe(achieved);
    expect(achieved).toBeLessThanOrEqual(3);
  });

  test('failure probabilities add over distinct estimates', () => {
    estimateWith(() => 1);
    expect(laplace(1).compose(laplace(1), laplace(2), step(1, 0.1)).failureProbability()).toBe(
      2e-6,
    );
    expect(step(1, 0.1).failureProbability()).toBe(0);
  });
});
