import fc from 'fast-check';
import { compose, discreteLaplace, epsDelta, laplace } from '../../../lib/accounting';
import { Decimal } from '../../../lib/base/numerics/decimal';
import { fits } from '../../../lib/privacy/budget/fits';
import { priceOf } from '../../../lib/privacy/ledger/price';

test.each([
  [compose(epsDelta(0.1, 1e-9), epsDelta(0.2, 2e-9)), '0.3', '3e-9'],
  [laplace(3).repeat(3), '1', '0'],
  [laplace(3), `0.${'3'.repeat(39)}4`, '0'],
  [discreteLaplace({ scale: 8, sensitivity: 3 }).repeat(2), '0.75', '0'],
  [epsDelta(5e-324).repeat(3), '1.5e-323', '0'],
  // The accountant prices so little noise as none.
  [laplace(1e-7), '10000000', '0'],
])('%#: the ledger charges the exact sum, and rounds a quotient up', (process, epsilon, delta) => {
  const price = priceOf(process, undefined);
  expect([String(price.epsilon), String(price.delta)]).toEqual([epsilon, delta]);
});

test('a release with no noise has no price', () => {
  expect(() => priceOf(compose(epsDelta(1), laplace(0)), undefined)).toThrow('no finite ε');
});

test('the ledger and the accountant agree on parts that have fixed costs', () => {
  const size = fc.integer({ min: 1, max: 999 }).map((cents) => cents / 100);
  const release = fc.oneof(
    size.map((epsilon) => epsDelta(epsilon)),
    size.map((scale) => laplace(scale)),
    size.map((scale) => discreteLaplace({ scale, sensitivity: 7 })),
  );
  const parts = fc.array(fc.tuple(release, fc.integer({ min: 1, max: 50 })), { minLength: 1 });
  const property = fc.property(parts, (list) => {
    const process = compose(...list.map(([part, count]) => part.repeat(count)));
    const ratio = priceOf(process, undefined).epsilon.toNumber() / process.epsilonAt(0);
    expect(Math.abs(ratio - 1)).toBeLessThanOrEqual(2 * Number.EPSILON);
  });
  fc.assert(property, { seed: 1 });
});

test('numbers and their decimals fit alike, up to the limit and no further', () => {
  const property = fc.property(fc.double({ min: 1e-300, max: 1e300, noNaN: true }), (limit) => {
    const values = [limit * (1 - Number.EPSILON), limit, limit * (1 + Number.EPSILON)];
    const expected = [true, true, false];
    expect(values.map((value) => fits(value, limit))).toEqual(expected);
    expect(values.map((value) => fits(Decimal(value), Decimal(limit)))).toEqual(expected);
  });
  fc.assert(property, { seed: 1 });
  expect([fits(NaN, 1), fits(1, NaN)]).toEqual([false, false]);
});
