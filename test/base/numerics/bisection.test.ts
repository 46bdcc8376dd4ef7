import fc from 'fast-check';
import { bisect } from '../../../lib/base/numerics/bisection';

const root = fc.double({ min: -1e6, max: 1e6, noNaN: true });

test('the ends stay on their own sides of the root, however early it stops', () => {
  const tolerance = fc.constantFrom(0, 1e-8, 1, 1e7);
  const maxHalvings = fc.constantFrom(0, 1, 7, Infinity);
  const property = fc.property(root, fc.record({ tolerance, maxHalvings }), (at, options) => {
    const [low, high] = bisect((x) => x < at, [-(2 ** 20), 2 ** 20], options);
    expect([low < at, at <= high]).toEqual([true, true]);
    const width = Math.max(options.tolerance, 2 ** (21 - options.maxHalvings));
    expect(high - low).toBeLessThanOrEqual(width || Math.abs(at) * Number.EPSILON + 5e-324);
    expect(high - low).toBeGreaterThan(Math.min(width, 2 ** 21) / 2);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('by default it ends on neighbouring doubles', () => {
  expect(bisect((x) => x * x < 2, [1, 2])).toEqual([Math.SQRT2 - Number.EPSILON, Math.SQRT2]);
});

test('with a whole midpoint it ends on neighbouring integers, and tests neither given end', () => {
  const midpoint = (low: number, high: number) => Math.floor((low + high) / 2);
  for (let first = 0; first <= 9; first++) {
    const isBelow = jest.fn((j: number) => j < first);
    expect(bisect(isBelow, [-1, 9], { midpoint })).toEqual([first - 1, first]);
    expect(isBelow.mock.calls.flat().filter((j) => j === -1 || j === 9)).toEqual([]);
  }
});

test.each([
  [0, Infinity],
  [NaN, 1],
  [1, 1],
])('[%d, %d] cannot be halved, and comes back as it is', (low, high) => {
  expect(bisect(() => true, [low, high])).toEqual([low, high]);
});
