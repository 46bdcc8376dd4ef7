import fc from 'fast-check';
import { dpsgd, epsDelta, processFromJSON } from '../../../lib/accounting';
import { raisedLoss } from '../../../lib/privacy/accounting/basic';
import { differenceDown, sumUp } from '../../../lib/base/numerics/rounding';
import { gaussianDelta, responseDelta, tail } from './exact';

const raised = dpsgd.gaussian(2).compose(raisedLoss(0.3));

test('a raised Gaussian has the profile of the Gaussian, moved along ε', () => {
  for (const epsilon of [0, 0.1, 0.3, 1, 3]) {
    // The closed form holds at a negative ε too.
    const exact = gaussianDelta(0.5, epsilon - 0.3);
    expect(raised.deltaAt(epsilon) / exact).toBeGreaterThanOrEqual(1 - 1e-12);
    expect(raised.deltaAt(epsilon) / exact).toBeLessThan(1 + 1e-8);
  }
  expect(gaussianDelta(0.5, raised.epsilonAt(1e-5) - 0.3)).toBeCloseTo(1e-5, 12);
  expect(raised.betaAt(tail(2) * Math.exp(-0.3))).toBeCloseTo(tail(-1.5), 9);
  expect([raised.betaAt(0.9), raised.epsilonAt(1)]).toEqual([0, 0]);
});

test('its distribution is moved too, in both directions', () => {
  const step = dpsgd.poisson(dpsgd.gaussian(1), { sampleRate: 0.1 });
  const [before, after] = [step.pld(), step.compose(raisedLoss(0.3)).pld()];
  for (const direction of ['add', 'remove'] as const) {
    expect(after[direction].lowestLoss).toBeCloseTo(before[direction].lowestLoss + 0.3, 12);
    expect(after[direction].masses).toEqual(before[direction].masses);
  }
});

test('it covers a mechanism that is chosen by the first release, as composition does not', () => {
  // After randomised response at 0.5, either a (0, 0.01) leak or a response that is (1, 0.01)-DP.
  const likely = 1 / (1 + Math.exp(-0.5));
  const second = Math.log((Math.E + 0.01) / 0.99);
  expect(responseDelta(second, 0, 1, 1)).toBeCloseTo(0.01, 12);
  const truth = (epsilon: number): number =>
    likely * responseDelta(second, 0, 1, epsilon - 0.5) + (1 - likely) * 0.01;
  expect(truth(epsDelta(second).compose(epsDelta(0.5)).epsilonAt(0.01))).toBeGreaterThan(0.012);
  const epsilon = epsDelta(second).compose(raisedLoss(0.5)).epsilonAt(0.01);
  expect(truth(epsilon)).toBeLessThanOrEqual(0.01);
  expect(epsilon).toBeCloseTo(1.5, 3);
});

test('shifts add up under composition, and are stored', () => {
  const twice = processFromJSON(JSON.stringify(raised.repeat(2).compose(raisedLoss(0.1))));
  expect(twice.epsilonAt(1e-5)).toBeCloseTo(dpsgd.gaussian(2).repeat(2).epsilonAt(1e-5) + 0.7, 12);
  expect(raisedLoss(0.25).epsilonAt(0)).toBe(0.25);
});

test('what is left of a budget never adds up to more than it', () => {
  const amount = fc.double({ min: 1e-9, max: 1e6, noNaN: true });
  const fits = (x: number, y: number): boolean => {
    const [whole, part] = [Math.max(x, y), Math.min(x, y)];
    const left = differenceDown(whole, part);
    return sumUp(left, part) <= whole && left >= whole - part - 1e-14 * whole;
  };
  fc.assert(fc.property(amount, amount, fits), { seed: 1, numRuns: 2000 });
});
