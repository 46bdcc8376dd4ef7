import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { ConfigurationError, FormatError } from '../../../lib/base/errors';
import { gaussianNoise, type NoiseState, releaseOf } from '../../../lib/mechanisms/noise';
import { roundUp } from '../../../lib/mechanisms/noise/allocation';
import { key } from '../../../lib/base/random';
import { meanProduct } from '../../base/random/statistics';
import pinned from './fixtures/gaussian-v1.json';
import { oneGroup, valuesOf, zeroSum } from './sums';

beforeAll(() => tf.setBackend('cpu'));

const deviation = (values: ArrayLike<number>) => Math.sqrt(meanProduct(values, values));

test('a real update with zero gradients moves the weights by σ times the bound', () => {
  const weights = tf.variable(tf.zeros([300, 300]));
  const noised = gaussianNoise({ noiseMultiplier: 0.5, key: key(1) }).add(
    oneGroup({ [weights.name]: tf.zerosLike(weights) }, 0.2),
  );
  tf.train.sgd(1).applyGradients(noised.grads);
  expect(noised.stddev).toBeCloseTo(0.1, 7);
  expect(deviation(weights.dataSync()) / 0.1).toBeCloseTo(1, 2);
});

test('the noise is added to the sum, which is left as it was and never read', () => {
  const clipped = oneGroup(
    { w: tf.tensor2d([[1, 2, 3]]), b: tf.scalar(4), none: tf.zeros([0]) },
    1,
  );
  const zeros = oneGroup({ w: tf.zeros([1, 3]), b: tf.scalar(0), none: tf.zeros([0]) }, 1);
  const reads = jest.spyOn(tf.engine(), 'readSync');
  const [noised, pure] = [clipped, zeros].map((sum) =>
    gaussianNoise({ noiseMultiplier: 1, key: key(1) }).add(sum),
  );
  expect(reads).not.toHaveBeenCalled();
  reads.mockRestore();
  expect(Object.values(noised.grads).map(({ shape }) => shape)).toEqual([[1, 3], [], [0]]);
  expect(valuesOf(noised)).toEqual(valuesOf(pure).map((z, i) => Math.fround(z + i + 1)));
  expect(valuesOf(gaussianNoise({ noiseMultiplier: 0 }).add(clipped))).toEqual([1, 2, 3, 4]);
  expect(releaseOf(noised.grads)).toBe(noised);
  expect(releaseOf(clipped.grads)).toBeUndefined();
});

describe('allocation', () => {
  // For bounds (1, 2) and sizes (100, 10000); computed with NumPy from s = σΔ/√w.
  test.each([
    [undefined, 2.236068, 2.236068, 50_500],
    ['isotropic', 2.236068, 2.236068, 50_500],
    ['proportional', 1.732051, 2.44949, 60_300],
    ['sizeWeighted', 4.582576, 2.04939, 44_100],
  ] as const)('%s gives %d and %d', (allocation, a, b, error) => {
    const { grads, stddev, stddevs } = gaussianNoise({
      noiseMultiplier: 1,
      allocation,
      key: key(2),
    }).add(zeroSum({ a: [100, 1], b: [10_000, 2] }));
    expect(stddevs).toEqual({ a: expect.closeTo(a, 5), b: expect.closeTo(b, 5) });
    expect(stddev).toBeCloseTo(Math.max(a, b), 5);
    expect(100 * stddevs.a ** 2 + 10_000 * stddevs.b ** 2).toBeCloseTo(error, 1);
    expect(Math.abs(deviation(grads.a.dataSync()) / a - 1)).toBeLessThan(0.25);
    expect(Math.abs(deviation(grads.b.dataSync()) / b - 1)).toBeLessThan(0.025);
  });

  test('always amounts to one Gaussian with the multiplier, rounded to the safe side', () => {
    const positive = fc.double({ min: 1e-4, max: 1e3, noNaN: true });
    const groups = fc.array(fc.tuple(fc.nat(9), positive), { minLength: 1, maxLength: 5 });
    const allocations = fc.constantFrom(
      undefined,
      ...(['isotropic', 'proportional', 'sizeWeighted'] as const),
    );
    fc.assert(
      fc.property(
        positive,
        groups,
        allocations,
        fc.boolean(),
        (noiseMultiplier, bounds, allocation, squares) =>
          tf.tidy(() => {
            const sumOf = (power: number) =>
              zeroSum(
                Object.fromEntries(
                  bounds.map(([size, bound], i) => [`v${i}`, [size, bound ** power]]),
                ),
              );
            const noised = gaussianNoise({ noiseMultiplier, allocation }).add({
              ...sumOf(1),
              secondMoments: squares ? sumOf(2) : undefined,
            });
            const ratios = bounds.flatMap(([, bound], i) => [
              bound / noised.stddevs[`v${i}`],
              squares ? bound ** 2 / noised.secondMoments!.stddevs[`v${i}`] : 0,
            ]);
            const spent = Math.hypot(...ratios) * noiseMultiplier;
            return spent <= 1 + 1e-14 && spent > 1 - 2e-7;
          }),
      ),
      { seed: 1, numRuns: 300 },
    );
  });

  test('rounds a scale up to the next float32', () => {
    expect([1, 1 + 1e-12, 2 - 2 ** -23 + 1e-12, 0].map(roundUp)).toEqual([1, 1 + 2 ** -23, 2, 0]);
  });

  test('believes the larger of the total bound and the groups', () => {
    const sum = zeroSum({ a: [1, 3], b: [1, 4] });
    const stddevOf = (sensitivity: number) =>
      gaussianNoise({ noiseMultiplier: 1 }).add({ ...sum, sensitivity }).stddev;
    expect([stddevOf(1), stddevOf(10)]).toEqual([expect.closeTo(5, 5), expect.closeTo(10, 5)]);
  });

  test('shares the budget with second moments in proportion to the bounds', () => {
    // Clip norm 2 and divisor 100, so the bounds are 0.02 and 0.04.
    const noised = gaussianNoise({ noiseMultiplier: 1, key: key(3) }).add({
      ...zeroSum({ w: [100_000, 0.02] }),
      secondMoments: zeroSum({ w: [100_000, 0.04] }),
    });
    for (const [sum, stddev] of [
      [noised, 0.034641],
      [noised.secondMoments!, 0.0489898],
    ] as const) {
      expect(sum.stddev).toBeCloseTo(stddev, 6);
      expect(Math.abs(deviation(valuesOf(sum)) / stddev - 1)).toBeLessThan(0.01);
    }
  });
});

test('every step, variable and stream has its own noise', () => {
  const noise = gaussianNoise({ noiseMultiplier: 0.5, key: key(4) });
  const sum = zeroSum({ a: [10_000, 1], b: [10_000, 1] });
  const draws = [0, 1].flatMap(() => {
    const { grads, secondMoments } = noise.add({ ...sum, secondMoments: sum });
    return [grads.a, grads.b, secondMoments!.grads.a, secondMoments!.grads.b].map((tensor) =>
      tensor.dataSync(),
    );
  });
  draws.forEach((a, i) =>
    draws.forEach((b, j) =>
      expect(Math.abs(meanProduct(a, b) - Number(i === j))).toBeLessThan(0.06),
    ),
  );
});

test('no step repeats an earlier one, however long the run', () => {
  const noise = gaussianNoise({ noiseMultiplier: 1, key: key(5) });
  const positions = [0, ...Array.from({ length: 52 }, (_, power) => 2 ** power)];
  const draws = positions.map((position) => {
    noise.restore({ ...noise.state(), position });
    return valuesOf(noise.add(zeroSum({ w: [2, 1] }))).join();
  });
  expect(new Set(draws).size).toBe(positions.length);
});

test('noise depends on the key and the position, and not on names', () => {
  const draw = (name: string, seed?: number) =>
    valuesOf(
      gaussianNoise({ noiseMultiplier: 1, key: seed === undefined ? undefined : key(seed) }).add(
        zeroSum({ [name]: [4, 1] }),
      ),
    );
  expect(draw('kernel', 0)).toEqual(draw('kernel_1', 0));
  expect(draw('kernel', 0)).not.toEqual(draw('kernel', 1));
  expect(draw('kernel')).not.toEqual(draw('kernel'));
});

test('follows a bound that changes, as adaptive clipping needs', () => {
  const noise = gaussianNoise({ noiseMultiplier: 2 });
  expect(
    [1, 4].map((bound) => noise.add({ ...zeroSum({ w: [1, bound] }), adaptive: true }).stddev),
  ).toEqual([2, 8]);
});

test('makes no tensor but those it returns', () => {
  const noise = gaussianNoise({ noiseMultiplier: 1 });
  const clipped = {
    ...zeroSum({ a: [3, 1], b: [2, 1] }),
    secondMoments: zeroSum({ a: [3, 1], b: [2, 1] }),
  };
  const before = tf.memory().numTensors;
  tf.dispose(noise.add(clipped));
  tf.tidy(() => void noise.add(clipped));
  expect(tf.memory().numTensors).toBe(before);
  noise.dispose();
  expect(() => noise.add(clipped)).toThrow(/disposed/);
});

describe('state', () => {
  const sum = () => zeroSum({ a: [3, 1], b: [2, 2] });

  test('resumes a secret run exactly', () => {
    const [original, resumed] = [0, 1].map(() => gaussianNoise({ noiseMultiplier: 1 }));
    original.add(sum());
    resumed.restore(JSON.parse(JSON.stringify(original.state())));
    expect(valuesOf(resumed.add(sum()))).toEqual(valuesOf(original.add(sum())));
    expect(resumed.position).toBe(2);
  });

  test('opens a stored state, and gives the stored noise', () => {
    const noise = gaussianNoise({ noiseMultiplier: 1.5 });
    noise.restore(pinned.state as NoiseState);
    expect(valuesOf(noise.add(sum()))).toEqual(pinned.next);
  });

  test('is refused when damaged, or of other settings', () => {
    const noise = gaussianNoise({ noiseMultiplier: 1 });
    const state = noise.state();
    expect(() => gaussianNoise({ noiseMultiplier: 2 }).restore(state)).toThrow(/same settings/);
    for (const damaged of [
      undefined,
      { ...state, version: 2 },
      { ...state, position: NaN },
      { ...state, key: 1 },
    ]) {
      expect(() => noise.restore(damaged as never)).toThrow(FormatError);
    }
  });
});

test('refuses whatever has no bound that covers it', () => {
  const noise = gaussianNoise({ noiseMultiplier: 1 });
  const sum = zeroSum({ a: [1, 1], b: [1, 1] });
  const [a, b] = sum.groups;
  const cases: [unknown, RegExp][] = [
    [undefined, /with a bound/],
    [sum.grads, /with a bound/],
    [{ grads: sum.grads, value: tf.scalar(0) }, /with a bound/],
    [noise.add(sum), /with a bound/],
    [{ ...sum, secondMoments: { grads: sum.grads } }, /with a bound/],
    ...[NaN, Infinity, 0, -1].map((sensitivity): [unknown, RegExp] => [
      { ...sum, sensitivity },
      /sensitivity/,
    ]),
    [{ ...sum, groups: [a, { ...b, sensitivity: NaN }] }, /sensitivity/],
    [{ ...sum, groups: [a] }, /'b' is in no group/],
    [{ ...sum, groups: [a, b, a] }, /'a' is in two groups/],
    [{ ...sum, grads: { a: sum.grads.a } }, /'b' is in a group but not in grads/],
    [oneGroup({ a: tf.zeros([1], 'int32') }, 1), /float32/],
    [{ ...sum, secondMoments: zeroSum({ b: [1, 1], a: [1, 1] }) }, /same order/],
    [zeroSum({ a: [1, 1e-50] }), /float32 holds/],
  ];
  for (const [clipped, message] of cases) {
    expect(() => noise.add(clipped as never)).toThrow(ConfigurationError);
    expect(() => noise.add(clipped as never)).toThrow(message);
  }
  expect(noise.position).toBe(1);
});

test.each([
  { noiseMultiplier: NaN },
  { noiseMultiplier: -1 },
  { stddev: 1 },
  { allocation: 'equal' },
  { key: 1 },
])('refuses the option %j', (change) => {
  expect(() => gaussianNoise({ noiseMultiplier: 1, ...(change as object) })).toThrow(
    ConfigurationError,
  );
});
