import { dpsgd } from '../../../lib/accounting';
import { inFreshProcess } from '../../fresh-process';
import { expectTightBound } from './exact';

/** The value of `expression`, from a process of its own that must stay under 2 GB. */
function withinMemory(expression: string) {
  const program = `
    const { calibrate, compose, dpsgd, epsilonBudget } = require(${JSON.stringify(require.resolve('../../../lib/accounting'))});
    const { griddedGaussian, step } = require(${JSON.stringify(require.resolve('./steps'))});
    const value = ${expression};
    const peakBytes = 1024 * process.resourceUsage().maxRSS;
    console.log(JSON.stringify({ value, peakBytes }));`;
  const { value, peakBytes } = JSON.parse(inFreshProcess('--eval', program));
  expect(peakBytes).toBeLessThan(2e9);
  return value;
}

describe.each([0.05, 0.5, 1000])('σ = %d', (sigma) => {
  test.each([1, 1e4, 1e9])('%d steps rise with the rate, up to the Gaussian', (steps) => {
    const [rare, usual, most, always] = withinMemory(
      `[1e-7, 0.01, 0.99, 1].map((rate) => step(${sigma}, rate).repeat(${steps}).epsilonAt(1e-5))`,
    );
    expect(rare).toBeGreaterThanOrEqual(0);
    expect(usual).toBeGreaterThanOrEqual(rare);
    expect(most).toBeGreaterThan(usual);
    expectTightBound(always, most, 0.03);
    expect(always).toBe(dpsgd.gaussian(sigma).repeat(steps).epsilonAt(1e-5));
  });
});

test.each([1e-5, 1e-18])('a billion steps match their closed form at δ = %d', (delta) => {
  const exact = dpsgd.gaussian(1000).repeat(1e9).epsilonAt(delta);
  const gridded = withinMemory(`griddedGaussian(1000).repeat(1e9).epsilonAt(${delta})`);
  expectTightBound(gridded, exact, 1e-3);
});

test('an ε past the overflow of its exponential', () => {
  const exact = dpsgd.gaussian(0.5).repeat(500).epsilonAt(1e-5);
  expect(exact).toBeGreaterThan(710);
  expectTightBound(withinMemory('griddedGaussian(0.5).repeat(500).epsilonAt(1e-5)'), exact, 1e-6);
});

test.each([0.01, 1000])('calibrating to ε = %d over the whole range of σ', (epsilon) => {
  const { achieved } = withinMemory(`calibrate(
    epsilonBudget(${epsilon}, 1e-5),
    (sigma) => step(sigma, 0.01).repeat(1000),
    { min: 0.05, max: 1000 },
  )`);
  expectTightBound(epsilon, achieved, 1.01e-4);
});

test('10,000 different steps lie between those of their rounded noise', () => {
  const [below, distinct, above] = withinMemory(`[Math.floor, (x) => x, Math.ceil].map((round) => {
    const sigmas = Array.from({ length: 10_000 }, (_, i) => round(200 + i / 50) / 200);
    return compose(...sigmas.map((sigma) => step(sigma, 0.01))).epsilonAt(1e-5);
  })`);
  expect(distinct).toBeLessThan(below);
  expect(distinct).toBeGreaterThan(above);
});

test.each([0.1, 1, 1000])('allocation over a billion steps at σ = %d amplifies', (sigma) => {
  const [many, few] = withinMemory(
    `[1e9 - 1, 100].map((t) => dpsgd.kOutOfT(dpsgd.gaussian(${sigma}), { k: 1, t }).epsilonAt(1e-8))`,
  );
  expect(many).toBeGreaterThan(0);
  expect(many).toBeLessThan(few);
});

test.each([0.05, 1000])(
  'a group of 10,000 at σ = %d costs about what its mean count does',
  (sigma) => {
    const group = withinMemory(`dpsgd
      .groupPoisson(dpsgd.gaussian(${sigma}), { sampleRate: 0.5, groupSize: 10_000 })
      .repeat(100)
      .epsilonAt(1e-5)`);
    const meanCount = dpsgd
      .gaussian(sigma / 5000)
      .repeat(100)
      .epsilonAt(1e-5);
    expectTightBound(group, meanCount, 0.02);
  },
);
