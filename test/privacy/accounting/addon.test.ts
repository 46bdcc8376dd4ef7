import fc from 'fast-check';
import { addon } from '../../../lib/privacy/accounting/addon';
import { call, expectation } from './exact';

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

/**
 * Replaces each of `names` in `object` by each odd value, and asks `ask`. What it does not refuse
 * goes to `check`. Returns the values that were answered, by name.
 */
function answered(object, ask, check, names = Object.keys(object)) {
  const isAnswered = (changed) => {
    let answer;
    try {
      answer = ask(changed);
    } catch (error) {
      expect(error.message).toMatch(/\w/);
      return false;
    }
    check(answer, changed);
    return true;
  };
  expect(isAnswered(object)).toBe(true);
  return Object.fromEntries(
    names.map((name) => [name, odd.filter((value) => isAnswered({ ...object, [name]: value }))]),
  );
}

function expectProbability(value: number, atLeast = 0): void {
  expect(value).toBeGreaterThanOrEqual(atLeast * (1 - 1e-9));
  expect(value).toBeLessThanOrEqual(1);
}

function advantage(mechanism: object, count: unknown, settings: object): unknown {
  const [remove] = native.compose([{ mechanism, count }], settings) as unknown[];
  return native.deltaAt(remove, 0);
}

const lossesOf = ({ masses, offset, step }) =>
  Array.from(masses, (mass: number, i) => ({ mass, loss: (offset + i) * step }));
const probabilities = [0, 1, 5e-324, 1e-19, 1e-6];
const huge = [1e12, 2 ** 32 + 5, 1e300];

test.each(mechanisms)('odd parameters of $type are refused, or give a probability', (mechanism) => {
  expect(advantage(mechanism, 2, grid)).toBeGreaterThan(0.01);
  const { count, ...parameters } = answered(
    { ...mechanism, count: 2 },
    ({ count, ...changed }) => advantage(changed, count, grid),
    (answer) => expectProbability(answer),
  );
  expect(count).toContain(1);
  const senseless = (value) => !Number.isFinite(value) || value < 0;
  expect([count, ...Object.values(parameters)].flat().filter(senseless)).toEqual([]);
});

test('an odd grid is refused, or gives no less than the true advantage', () => {
  const mechanism = { type: 'binomialMixture', sigma: 1, rate: 0.1, trials: 1 };
  const ratio = (z: number): number => 0.9 + 0.1 * Math.exp(z - 0.5);
  const exact = expectation((z) => ratio(z) * 0.1 * call(1, (1 / ratio(z) - 0.9) / 0.1));
  expect(advantage(mechanism, 2, grid)).toBeLessThan(1.01 * exact);
  expect(
    answered(
      grid,
      (changed) => advantage(mechanism, 2, changed),
      (answer) => expectProbability(answer, exact),
      ['step', 'logTail', 'tailMass', 'maxSize', 'focusDelta', 'focusEpsilon'],
    ),
  ).toEqual({
    step: [1, 1e-6],
    logTail: [-1],
    tailMass: [0, 5e-324, 1e-19, 1e-6],
    maxSize: [],
    focusDelta: probabilities.slice(1),
    focusEpsilon: [Infinity, ...probabilities, ...huge],
  });
});

test('an odd table is refused, or gives no less than the sum over its pairs of losses', () => {
  const twice = (remove) => advantage({ type: 'masses', remove, add: table }, 2, grid);
  const check = (answer, changed) => {
    const pairs = lossesOf(changed).flatMap((a) =>
      lossesOf(changed).map((b) => a.mass * b.mass * Math.max(0, -Math.expm1(-a.loss - b.loss))),
    );
    const finite = pairs.reduce((sum, term) => sum + term);
    expectProbability(answer, Math.min(1, finite + changed.infinityMass));
  };
  expect(answered(table, twice, check)).toEqual({
    step: [1, 1e-6, 1e12, 2 ** 32 + 5],
    offset: [-1, 0, 1, 1e12, 2 ** 32 + 5],
    masses: [],
    infinityMass: probabilities,
  });
  const withMasses = (...masses: number[]) =>
    twice({ ...table, masses: Float64Array.from(masses) });
  for (const mass of [NaN, -1, 3]) expect(() => withMasses(mass)).toThrow(/probabilities/);
  expect([withMasses(), withMasses(0, 0)]).toEqual([0, 0]);
});

test('an odd curve is refused, or gives the δ of its formula, and a β', () => {
  const check = (
    [delta, beta],
    { infinityMass, tilt, logScale, slack, shift, maxLoss, ...rest },
  ) => {
    const x = 0.1 - shift;
    const sum = lossesOf(rest)
      .filter(({ loss }) => loss > x)
      .reduce(
        (sum, { mass, loss }) => sum - mass * Math.exp(-tilt * (loss - x)) * Math.expm1(x - loss),
        slack,
      );
    const finite = maxLoss > 0.1 ? Math.exp(logScale - tilt * x) * sum : 0;
    expect(delta).toBeCloseTo(Math.min(1, infinityMass + finite), 12);
    expectProbability(beta);
  };
  const ask = (changed) => [native.deltaAt(changed, 0.1), native.betaAt([changed], 0.1)];
  const sizes = [...probabilities, ...huge];
  expect(answered(curve, ask, check)).toEqual({
    step: [1, 1e-6, ...huge],
    offset: [-1, 0, 1, 1e12, 2 ** 32 + 5],
    masses: [],
    infinityMass: probabilities,
    tilt: sizes,
    logScale: [-1, ...sizes],
    slack: sizes,
    shift: sizes,
    maxLoss: [-1, ...sizes],
  });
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
