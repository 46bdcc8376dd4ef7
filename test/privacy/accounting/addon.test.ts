import fc from 'fast-check';
import { addon } from '../../../lib/privacy/accounting/addon';

const grid = { mode: 'auto', step: 1e-2, logTail: -50, tailMass: 1e-15, maxSize: 2000 };
const table = { step: 0.5, offset: -1, masses: Float64Array.of(0.2, 0.3, 0.5), infinityMass: 0 };
const curve = { ...table, tilt: 0, logScale: 0, slack: 0, shift: 0, maxLoss: 0.5 };
const mechanisms = [
  { type: 'gaussian', sigma: 1 },
  { type: 'laplace', epsilon: 1 },
  { type: 'epsDelta', epsilon: 1, delta: 0.1 },
  { type: 'discreteLaplace', scale: 1, sensitivity: 2 },
  { type: 'discreteGaussian', sigma: 1, sensitivity: 2 },
  { type: 'binomialMixture', sigma: 1, rate: 0.1, trials: 3 },
  { type: 'truncatedPoisson', sigma: 1, rate: 0.1, cap: 3, datasetSize: 20 },
  { type: 'allocation', sigma: 3, steps: 3 },
  { type: 'masses', remove: table, add: table },
];
const odd = [NaN, Infinity, -1, 0, 1, 5e-324, 1e-19, 1e-6, 1e12, 2 ** 32 + 5, 1e300, null, 'x', {}];
const native = addon() as unknown as Record<string, (...args: unknown[]) => unknown>;

/** Copies of `object`, each with one property replaced by an odd value. */
function variations(object: object): object[] {
  return Object.keys(object).flatMap((name) => odd.map((value) => ({ ...object, [name]: value })));
}

/** A call may throw, but what it returns must be a probability. */
function expectThrowOrProbability(call: () => unknown): void {
  let result: unknown;
  try {
    result = call();
  } catch (error) {
    expect(error).toHaveProperty('message', expect.stringMatching(/\w/));
    return;
  }
  expect(result).toBeGreaterThanOrEqual(0);
  expect(result).toBeLessThanOrEqual(1);
}

function advantage(mechanism: object, count: unknown, settings: object): unknown {
  const [remove] = native.compose([{ mechanism, count }], settings) as unknown[];
  return native.deltaAt(remove, 0);
}

test.each(mechanisms)('odd parameters of $type never crash or give NaN', (mechanism) => {
  expect(advantage(mechanism, 2, grid)).toBeGreaterThan(0.01);
  for (const changed of variations(mechanism)) {
    expectThrowOrProbability(() => advantage(changed, 2, grid));
  }
  for (const count of odd) expectThrowOrProbability(() => advantage(mechanism, count, grid));
});

test('nor do odd grids, tables and curves', () => {
  for (const changed of variations({ ...grid, focusDelta: undefined, focusEpsilon: undefined })) {
    expectThrowOrProbability(() => advantage(mechanisms[5], 2, changed));
  }
  const broken = [[], [0, 0], [NaN], [-1], [2, 2]].map((masses) => ({
    ...table,
    masses: Float64Array.from(masses),
  }));
  for (const remove of [...variations(table), ...broken]) {
    expectThrowOrProbability(() => advantage({ type: 'masses', remove, add: table }, 2, grid));
  }
  for (const changed of variations(curve)) {
    expectThrowOrProbability(() => native.deltaAt(changed, 0.1));
    expectThrowOrProbability(() => native.betaAt([changed], 0.1));
  }
});

test('arguments of the wrong shape throw', () => {
  const junk = fc.oneof(fc.string(), fc.object(), fc.constantFrom(undefined, null, NaN));
  fc.assert(
    fc.property(fc.constantFrom(...Object.keys(native)), junk, junk, (name, a, b) => {
      expect(() => native[name](a, b)).toThrow();
    }),
    { seed: 1, numRuns: 300 },
  );
});
