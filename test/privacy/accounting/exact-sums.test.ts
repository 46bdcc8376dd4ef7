import Big from 'big.js';
import fc from 'fast-check';
import {
  Accountant,
  compose,
  deltaBudget,
  discreteLaplace,
  epsDelta,
  epsilonBudget,
  laplace,
} from '../../../lib/accounting';

test.each([
  [1, 0, epsDelta(0.5).repeat(2)],
  [1, 0, epsDelta(0.1).repeat(10)],
  [0.3, 0, compose(epsDelta(0.1), epsDelta(0.2))],
  [0.1, 0, laplace(10)],
  [1, 0, laplace(3).repeat(3)],
  [1, 0, compose(laplace(3), laplace(1.5))],
  [0.7, 0, compose(discreteLaplace({ scale: 10, sensitivity: 3 }), laplace(2.5))],
  [0.5, 1e-6, compose(laplace(2), epsDelta(0, 1e-6))],
  [0.3, 3e-20, compose(epsDelta(0.1, 1e-20), epsDelta(0.2, 2e-20))],
  [1, 1e-15, epsDelta(0.1, 1e-16).repeat(10)],
])('%#: parts that add up to (%d, %d) fill that budget', (epsilon, delta, process) => {
  expect(process.epsilonAt(delta)).toBe(epsilon);
  for (const budget of [epsilonBudget(epsilon, delta), deltaBudget(delta, epsilon)]) {
    expect(new Accountant({ budget, process }).budgetExceeded).toBe(false);
  }
  expect(process.compose(epsDelta(5e-324)).epsilonAt(0)).toBeGreaterThan(epsilon);
});

test('ε at δ = 0 is the least number that prints as at least the sum', () => {
  const Exact = Big();
  Exact.DP = 80;
  const before = (value: number) => {
    const bits = new BigUint64Array(Float64Array.of(value).buffer).map((word) => word - 1n);
    return new Float64Array(bits.buffer)[0];
  };
  const amount = fc.oneof(
    fc.double({ min: 1e-5, max: 1e5, noNaN: true }),
    fc.integer({ min: 1, max: 999 }).map((cents) => cents / 100),
  );
  const part = fc.tuple(fc.boolean(), amount, fc.integer({ min: 1, max: 1000 }));
  const property = fc.property(
    fc.array(part, { minLength: 1, maxLength: 80, size: 'max' }),
    (parts) => {
      const processes = parts.map(([noise, x, k]) => (noise ? laplace(x) : epsDelta(x)).repeat(k));
      const terms = parts.map(([noise, x, k]) => (noise ? Exact(k).div(x) : Exact(k).times(x)));
      const sum = terms.reduce((a, b) => a.plus(b)).round(70);
      const epsilon = compose(...processes).epsilonAt(0);
      expect([sum.lte(epsilon), sum.lte(before(epsilon))]).toEqual([true, false]);
    },
  );
  const unrelated = Array.from({ length: 80 }, (_, i) => [true, Math.sqrt(i + 2), 1] as never);
  fc.assert(property, { seed: 3, numRuns: 60, examples: [[unrelated], [[[true, 3, 1]]]] });
});

test('δ that add up to more than is asked leave no finite ε', () => {
  const process = compose(epsDelta(0.1, 1e-20), epsDelta(0.2, 2e-20));
  expect(process.epsilonAt(2.99999999999999e-20)).toBe(Infinity);
});
