import {
  discreteGaussian,
  discreteLaplace,
  dpsgd,
  type DpProcess,
  epsDelta,
  identity,
  laplace,
  nonprivate,
} from '../../../lib/accounting';
import {
  call,
  expectation,
  expectNear,
  expectTightBound,
  gaussianDelta,
  poissonDelta,
  responseDelta,
  tail,
} from './exact';
import { step } from './steps';

/** δ(ε) of integer noise with the given weights against its shift, by summing over the integers. */
function shiftedDelta(weight: (x: number) => number, shift: number, epsilon: number): number {
  let [total, excess] = [0, 0];
  for (let x = -2000; x <= 2000; x++) {
    total += weight(x);
    excess += Math.max(0, weight(x) - Math.exp(epsilon) * weight(x - shift));
  }
  return excess / total;
}

describe('the Gaussian', () => {
  test('has its textbook metrics at σ = 1', () => {
    const process = dpsgd.gaussian(1);
    expectNear(process.epsilonAt(1e-5), 4.377178);
    expectNear(process.advantage(), 0.382925);
    expectNear(process.betaAt(0.01), 0.907638);
    expectNear(process.riskAt(0.3), 0.253004);
  });

  test.each([0.05, 0.7, 30, 1000])('matches the closed form at σ = %d', (sigma) => {
    for (const delta of [1e-4, 1e-9, 1e-18]) {
      const epsilon = dpsgd.gaussian(sigma).epsilonAt(delta);
      expectTightBound(delta, gaussianDelta(1 / sigma, epsilon), 1e-8);
    }
    expectTightBound(tail(1 / sigma - 1.5), dpsgd.gaussian(sigma).betaAt(tail(1.5)), 1e-9);
  });

  test('composes by adding 1/σ²', () => {
    const process = dpsgd.gaussian(3).repeat(5).compose(dpsgd.gaussian(1.5));
    expectTightBound(process.deltaAt(2), gaussianDelta(1, 2), 1e-12);
  });

  test('survives an ε whose exponential overflows', () => {
    // For large μ, δ is nearly the normal tail at ε/μ − μ/2.
    expectNear(dpsgd.gaussian(0.001).epsilonAt(tail(4)), 504_000, 1e-5);
  });

  test('goes on the grid beside another mechanism', () => {
    const truthful = 1 / (1 + Math.exp(-0.5));
    const exact = truthful * gaussianDelta(1, 1.5) + (1 - truthful) * gaussianDelta(1, 2.5);
    expectTightBound(dpsgd.gaussian(1).compose(epsDelta(0.5)).deltaAt(2), exact, 1e-7);
  });
});

describe('Poisson sampling', () => {
  test.each([
    [0.3, 0.5],
    [0.8, 0.01],
    [2, 0.999],
    [1, 1e-5],
  ])('one step of σ = %d at rate %d is exact on the grid, far into the tail', (sigma, rate) => {
    for (const epsilon of [0, 0.01, 0.5, 2, 4]) {
      const delta = step(sigma, rate).deltaAt(epsilon, { discretization: 1e-3 });
      const exact = poissonDelta(sigma, rate, epsilon);
      expect(delta).toBeGreaterThanOrEqual(exact);
      expect(delta).toBeLessThanOrEqual(exact * 1.001);
    }
  });

  test('two different steps agree with quadrature', () => {
    const ratio = (z: number): number => 0.7 + 0.3 * Math.exp(z / 0.9 - 0.5 / 0.81);
    const exact = expectation(
      (z) => ratio(z) * 0.2 * call(1 / 1.2, (Math.E / ratio(z) - 0.8) / 0.2),
    );
    expectTightBound(step(0.9, 0.3).compose(step(1.2, 0.2)).deltaAt(1), exact, 1e-6);
  });

  test('a group of three agrees with quadrature', () => {
    const weights = [0.343, 0.441, 0.189, 0.027];
    const ratio = (z: number): number =>
      weights.reduce((sum, w, s) => sum + w * Math.exp((s * z) / 2 - (s * s) / 8), 0);
    const exact = expectation((z) => Math.max(0, ratio(z) - Math.E), 200_000);
    const process = dpsgd.groupPoisson(dpsgd.gaussian(2), { sampleRate: 0.3, groupSize: 3 });
    expectNear(process.deltaAt(1), exact, 1e-6);
  });

  test('a cap on a full batch is the replacement pair, by quadrature', () => {
    const side = (z: number): number => 0.75 + 0.25 * Math.exp(z - 0.5);
    const exact = expectation((z) => Math.max(0, side(z) - Math.exp(0.3) * side(-z)), 200_000);
    expectNear(step(2, 1, { truncatedBatchSize: 5, datasetSize: 20 }).deltaAt(0.3), exact, 1e-6);
  });

  test('a cap that is never reached costs nothing', () => {
    const capped = step(1, 0.01, { truncatedBatchSize: 900, datasetSize: 10_000 });
    expectNear(capped.repeat(10).epsilonAt(1e-5), step(1, 0.01).repeat(10).epsilonAt(1e-5), 1e-8);
  });
});

describe('adaptive clipping', () => {
  test.each([
    [1, 1.0989859],
    [10, 1.0899838],
  ])('with %d groups is one Gaussian, inside the sampler', (groups, sigma) => {
    const options = { fractionNoiseStd: 0.05, expectedBatchSize: 256, groups };
    const release = dpsgd.adaclip(dpsgd.gaussian(1.1), options);
    expectNear(release.deltaAt(1), gaussianDelta(1 / sigma, 1));
    expectNear(dpsgd.poisson(release, { sampleRate: 0.1 }).deltaAt(1), poissonDelta(sigma, 0.1, 1));
  });

  test('gradient noise 2.27 with count noise 1 is charged as 1.5', () => {
    const options = { fractionNoiseStd: 0.1, expectedBatchSize: 10 };
    const process = dpsgd.adaclip(dpsgd.gaussian(2.267787), options);
    expectNear(process.deltaAt(1), gaussianDelta(1 / 1.5, 1));
  });
});

describe('pure and discrete noise', () => {
  test('Laplace', () => {
    expectTightBound(laplace(0.8).deltaAt(0.5), -Math.expm1((0.5 - 1.25) / 2), 1e-9);
    expectNear(laplace(2).repeat(10).epsilonAt(1e-5), 4.989962); // dp_accounting
    expectTightBound(laplace(3).repeat(7).epsilonAt(0), 7 / 3, 1e-14);
  });

  test('(ε, δ) is exact at its own point, and optimal under composition', () => {
    expect(epsDelta(0.11, 1e-7).epsilonAt(1e-7)).toBe(0.11);
    expect(epsDelta(0.11, 1e-7).deltaAt(0.11)).toBe(1e-7);
    expect(epsDelta(0.11, 1e-7).epsilonAt(9e-8)).toBe(Infinity);
    const delta = epsDelta(1, 1e-6).repeat(10).deltaAt(5);
    expectTightBound(delta, responseDelta(1, 1e-6, 10, 5), 1e-8);
    expectNear(delta, 0.3635975); // dp_accounting
  });

  test('an ε between grid points is never rounded down', () => {
    const coarse = { discretization: 0.1 };
    expect(epsDelta(0.11).epsilonAt(1e-12, coarse)).toBeGreaterThan(0.1099999);
    expect(epsDelta(0.11).deltaAt(0.105, coarse)).toBeGreaterThan(responseDelta(0.11, 0, 1, 0.105));
  });

  test('a tiny δ does not cancel', () => {
    expectTightBound(epsDelta(0, 1e-17).repeat(1000).deltaAt(0), 1e-14, 1e-12);
    const withNoise = epsDelta(0, 1e-17).repeat(1000).compose(dpsgd.gaussian(10));
    expectTightBound(withNoise.deltaAt(3), 1e-14, 1e-3);
  });

  test('discrete Laplace', () => {
    const exact = shiftedDelta((x) => Math.exp(-Math.abs(x) / 3), 7, 0.9);
    expectTightBound(discreteLaplace({ scale: 3, sensitivity: 7 }).deltaAt(0.9), exact, 1e-9);
    expectNear(discreteLaplace({ scale: 4, sensitivity: 2 }).repeat(10).deltaAt(2), 0.130558);
  });

  test('the discrete Gaussian, which the continuous one would understate', () => {
    const exact = shiftedDelta((x) => Math.exp((-x * x) / 50), 3, 1);
    expectTightBound(discreteGaussian({ sigma: 5, sensitivity: 3 }).deltaAt(1), exact, 1e-9);
    expectNear(discreteGaussian({ sigma: 2 }).epsilonAt(1e-5), 2.01134); // dp_accounting
    expectNear(dpsgd.gaussian(2).epsilonAt(1e-5), 1.99309);
  });
});

describe('edge values', () => {
  const metrics = (p: DpProcess): number[] => [
    p.epsilonAt(1e-5),
    p.advantage(),
    p.betaAt(0.25),
    p.riskAt(0.3),
  ];

  test.each([
    ['identity', identity()],
    ['rate 0', step(1, 0).repeat(100)],
    ['rate 0 without noise', step(0, 0)],
    ['no steps', step(1, 0.1).repeat(0)],
    ['none out of t', dpsgd.kOutOfT(dpsgd.gaussian(1), { k: 0, t: 5 })],
  ])('%s reveals nothing', (_, process) => {
    expect(metrics(process)).toEqual([0, 0, 0.75, 0.3]);
  });

  test.each([
    ['nonprivate', nonprivate()],
    ['σ = 0', dpsgd.gaussian(0)],
    ['Laplace without noise', laplace(0)],
    ['discrete Laplace without noise', discreteLaplace({ scale: 0 })],
    ['a discrete Gaussian without noise', discreteGaussian({ sigma: 0 })],
    ['a private step beside a non-private one', step(1, 0.1).compose(nonprivate())],
    ['allocation without noise', dpsgd.kOutOfT(nonprivate(), { k: 1, t: 5 })],
  ])('%s reveals everything', (_, process) => {
    expect(metrics(process)).toEqual([Infinity, 1, 0, 0]);
  });

  test('a sample without noise exposes the record as often as it holds it', () => {
    const process = dpsgd.poisson(nonprivate(), { sampleRate: 0.01 }).repeat(3);
    expect(process.epsilonAt(1e-5)).toBe(Infinity);
    expectTightBound(process.deltaAt(5), 1 - 0.99 ** 3, 1e-12);
  });

  test('rate 1 is the plain Gaussian', () => {
    expect(step(2, 1).repeat(4).epsilonAt(1e-5)).toBe(dpsgd.gaussian(2).repeat(4).epsilonAt(1e-5));
    const group = dpsgd.groupPoisson(dpsgd.gaussian(3), { sampleRate: 1, groupSize: 3 });
    expectTightBound(group.deltaAt(1), gaussianDelta(1, 1), 1e-12);
  });

  test('ε is 0 when δ exceeds the advantage, and infinite for a Gaussian at δ = 0', () => {
    expect(step(1, 0.00105).epsilonAt(1e-3)).toBe(0);
    expect(nonprivate().epsilonAt(1)).toBe(0);
    expect(step(1, 0.01).epsilonAt(0)).toBe(Infinity);
    expect(dpsgd.gaussian(1).epsilonAt(0)).toBe(Infinity);
  });
});
