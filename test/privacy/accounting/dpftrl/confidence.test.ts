import fc from 'fast-check';
import {
  pessimisticMasses,
  sampleCount,
  upperMean,
} from '../../../../lib/privacy/accounting/dpftrl/confidence';
import { LossHistogram } from '../../../../lib/privacy/accounting/dpftrl/histogram';
import { AccountingError } from '../../../../lib/base/errors';

test('sample counts and limits match 40-digit arithmetic', () => {
  const n = 2_940_252;
  expect(sampleCount(1e-5, 1e-6)).toBe(n);
  expect(sampleCount(5e-6, 1e-6)).toBe(6_023_968);
  const level = Math.log((2 * n) / 1e-6);
  expect(upperMean(0, n, level) / 0.99999988e-5).toBeCloseTo(1, 7);
  expect(upperMean(10 / n, n, level) / 1.930643e-5).toBeCloseTo(1, 6);
  expect(upperMean(1, n, level)).toBe(1);
});

test('at the upper limit, so few successes have at most the stated probability', () => {
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 400 }),
      fc.nat(),
      fc.integer({ min: 1, max: 30 }),
      (n, any, level) => {
        const k = any % n;
        const p = upperMean(k / n, n, level);
        let [logChoose, tail] = [0, 0];
        for (let j = 0; j <= k; logChoose += Math.log((n - j) / ++j)) {
          tail += Math.exp(logChoose + j * Math.log(p) + (n - j) * Math.log1p(-p));
        }
        expect(tail).toBeLessThanOrEqual(Math.exp(-level));
        // Chernoff's bound is within a factor of n + 1 of the binomial tail.
        if (p < 1 - 1e-9) expect(tail).toBeGreaterThan(Math.exp(-level) / (n + 1));
      },
    ),
    { seed: 3, numRuns: 500 },
  );
});

test('a histogram only ever moves a loss up, by less than its final step', () => {
  fc.assert(
    fc.property(
      fc.array(fc.double({ min: -50, max: 50, noNaN: true }), { minLength: 1 }),
      (losses) => {
        const histogram = new LossHistogram(0.01, 64, -50);
        histogram.add(Float64Array.from(losses));
        const { step } = histogram;
        const { offset, weights } = histogram.occupied();
        const rounded = Array.from(weights).flatMap((count, i) =>
          Array(count).fill((offset + i) * step),
        );
        losses
          .toSorted((a, b) => a - b)
          .forEach((loss, i) => {
            expect(rounded[i]).toBeGreaterThanOrEqual(loss);
            expect(rounded[i]).toBeLessThan(loss + step + 1e-6);
          });
        const direct = rounded.reduce(
          (sum, loss) => sum + Math.max(0, -Math.expm1(3 * step - loss)),
          0,
        );
        expect(histogram.hockeySticks()[3]).toBeCloseTo(direct, 9);

        const { masses, infinityMass } = pessimisticMasses(histogram, losses.length, 0.01);
        expect(masses.reduce((a, b) => a + b, infinityMass)).toBeCloseTo(1, 12);
      },
    ),
    { seed: 4 },
  );
});

test.each([NaN, Infinity, -Infinity])('a loss of %d is an error, not a sample', (loss) => {
  expect(() => new LossHistogram(0.1, 8, 0).add(Float64Array.of(loss))).toThrow(AccountingError);
});
