import { ConfigurationError } from '../../../lib/base/errors';
import {
  bandMfStrategy,
  bisrStrategy,
  bltStrategy,
  bsrStrategy,
  bufferCount,
  checkResolvedStrategy,
  expectedError,
  identityStrategy,
  inverseColumn,
  inverseRowNorms,
  lambdaCgdStrategy,
  type ResolvedStrategy,
  resolveStrategy,
  toeplitzColumn,
  withDefaultWorkload,
} from '../../../lib/privacy/strategies';
import { denseStrategy, expectClose, invert, multiply, square, toeplitz } from './dense';

const linearDecay = (steps: number): number[] =>
  Array.from({ length: steps }, (_, t) => 1 - t / steps);

/** The variance of the last prefix sum, which is the largest. */
function lastError(strategy: ResolvedStrategy): number {
  let sum = 0;
  return inverseColumn(strategy).reduce((error, value) => error + (sum += value) ** 2, 0);
}

describe('closed-form strategies', () => {
  test('BSR and BISR have the coefficients of the dense matrix square root', () => {
    const steps = 4;
    const bsr = (beta: number): number[] =>
      bsrStrategy({ bandwidth: 4, beta }).coefficients({ steps });
    const bisr = (beta: number): Float64Array =>
      inverseColumn(resolveStrategy(bisrStrategy({ bandwidth: 4, beta }), { steps }));
    expectClose(bsr(0), [1, 0.5, 0.375, 0.3125]);
    expectClose(bsr(0.9), [1, 0.95, 0.90375, 0.8609375]);
    expectClose(bisr(0), [1, -0.5, -0.125, -0.0625]);
    expectClose(bisr(0.9), [1, -0.95, -0.00125, -0.0011875]);
  });

  test('BSR at full width squares to the workload with weight decay and momentum', () => {
    const [alpha, beta, steps] = [0.97, 0.6, 9];
    const root = toeplitz(
      bsrStrategy({ bandwidth: steps, alpha, beta }).coefficients({ steps }),
      steps,
    );
    expectClose(
      multiply(root, root).map((row) => row[0]),
      root.map((_, j) => (alpha ** (j + 1) - beta ** (j + 1)) / (alpha - beta)),
    );
  });

  test('a BLT and its inverse', () => {
    const recurrence = { form: 'buffers', decays: [0.9, 0.5], weights: [0.2, 0.3] };
    const blt = checkResolvedStrategy({ name: 'blt', steps: 4, recurrence, normalized: false });
    expectClose(toeplitzColumn(blt), [1, 0.5, 0.33, 0.237]);
    expectClose(inverseColumn(blt), [1, -0.5, -0.08, -0.032]);
  });

  test('the row norms of normalised λ-CGD', () => {
    const norms = inverseRowNorms(
      resolveStrategy(lambdaCgdStrategy({ lambda: 0.9 }), { steps: 12 }),
    );
    expectClose([norms[0], norms[1], norms[11]], [2.200758, 2.930562, 1.345362], 5);
  });
});

describe.each([
  ['identity', identityStrategy(), 0],
  ['BandMF', bandMfStrategy({ bands: 5 }), 4],
  ['BLT', bltStrategy({ maxBuffers: 2 }), 2],
  ['λ-CGD', lambdaCgdStrategy({ lambda: 0.8 }), 0],
  ['plain λ-CGD', lambdaCgdStrategy({ lambda: 0.8, normalized: false }), 0],
  ['BISR', bisrStrategy({ bandwidth: 4, beta: 0.5 }), 0],
  ['BSR', bsrStrategy({ bandwidth: 3 }), 2],
])('%s against its dense matrix', (_, strategy, buffers) => {
  const run = { steps: 40, maxParticipations: 1 };
  const resolved = resolveStrategy(strategy, run);
  const matrix = denseStrategy(resolved);

  test('first column, row norms of the inverse, and memory', () => {
    expectClose(
      strategy.coefficients(run),
      matrix.map((row) => row[0]),
    );
    expectClose(
      inverseRowNorms(resolved),
      invert(matrix).map((row) => Math.hypot(...row)),
    );
    expect(bufferCount(resolved)).toBe(buffers);
  });

  test('expected error with momentum and a schedule', () => {
    const [momentum, learningRates] = [0.9, linearDecay(run.steps)];
    const workload = square(run.steps, (t, s) =>
      learningRates.reduce(
        (sum, rate, i) => sum + (i >= s && i <= t ? rate * momentum ** (i - s) : 0),
        0,
      ),
    );
    const error = Math.hypot(...multiply(workload, invert(matrix)).flat()) ** 2 / run.steps;
    expect(expectedError(resolved, { momentum, learningRates }) / error).toBeCloseTo(1, 10);
  });
});

describe('optimisation', () => {
  test('BandMF finds the coefficients that jax_privacy does', () => {
    const column = bandMfStrategy({ bands: 4 }).coefficients({ steps: 100 });
    expectClose(column.slice(0, 5), [0.682983, 0.482802, 0.414458, 0.358695, 0], 5);
  });

  // The errors that jax_privacy's optimisers reach.
  test.each([
    [100, 4, 15.336178],
    [500, 16, 22.106315],
    [1000, 10, 57.6181],
    [15624, 64, 144.423],
  ])('BandMF over %i steps with %i bands', (steps, bands, error) => {
    const resolved = resolveStrategy(bandMfStrategy({ bands }), { steps });
    expect(Math.hypot(...toeplitzColumn(resolved))).toBeCloseTo(1, 12);
    expect(expectedError(resolved) / error).toBeCloseTo(1, 4);
  });

  test.each([
    [{ steps: 5000, minSep: 1000, maxParticipations: 5 }, 10, 101.699],
    [{ steps: 10000, maxParticipations: 1 }, 10, 16.0249],
    [{ steps: 1000, maxParticipations: 1 }, 1, 14.824],
    [{ steps: 1000, maxParticipations: 1 }, 2, 11.031],
    [{ steps: 1000, maxParticipations: 1 }, 3, 10.692],
  ])('BLT for %j with up to %i buffers', (run, maxBuffers, error) => {
    const strategy = bltStrategy({ maxBuffers });
    const reached = lastError(resolveStrategy(strategy, run)) * strategy.sensitivity(run) ** 2;
    expect(reached / error).toBeCloseTo(1, 3);
  });

  test('the workload is the parameters, under momentum and a schedule', () => {
    const workload = { momentum: 0.9, learningRates: linearDecay(500) };
    const resolved = resolveStrategy(bandMfStrategy({ bands: 16, ...workload }), { steps: 500 });
    // The exact optimum, by dense matrices, is 782.38.
    expect(expectedError(resolved, workload)).toBeCloseTo(782.4, 1);
  });

  test('a BLT that knows the workload beats one that does not', () => {
    const run = { steps: 600, minSep: 100 };
    const workload = { momentum: 0.9, learningRates: linearDecay(600) };
    const [plain, told] = [bltStrategy(), bltStrategy(workload)].map(
      (strategy) =>
        expectedError(resolveStrategy(strategy, run), workload) * strategy.sensitivity(run) ** 2,
    );
    expect(told).toBeLessThan(0.9 * plain);
  });

  test('two schedules never share a cached matrix', () => {
    const [falling, rising] = [linearDecay(50), linearDecay(50).reverse()].map((learningRates) =>
      bandMfStrategy({ bands: 8, learningRates }).coefficients({ steps: 50 }),
    );
    expect(Math.abs(falling[0] - rising[0])).toBeGreaterThan(0.01);
  });

  test('a default workload fills in only what the user left out', () => {
    const learningRates = [1, 0.5];
    const filled = withDefaultWorkload(bandMfStrategy({ bands: 2, momentum: 0 }), {
      momentum: 0.9,
      learningRates,
    });
    expect(filled.recipe).toEqual({ name: 'bandMf', bands: 2, momentum: 0, learningRates });
  });

  test.each([1, 2, 3, 33])('a run of %i steps resolves, at any momentum', (steps) => {
    for (const momentum of [0, 0.999]) {
      const independent = expectedError(resolveStrategy(identityStrategy(), { steps }), {
        momentum,
      });
      const banded = resolveStrategy(bandMfStrategy({ bands: steps, momentum }), { steps });
      expect(expectedError(banded, { momentum })).toBeLessThanOrEqual(independent * (1 + 1e-12));
      expect(bltStrategy({ momentum }).sensitivity({ steps })).toBeGreaterThanOrEqual(
        Math.sqrt(steps),
      );
    }
  });
});

test.each<[() => unknown, RegExp]>([
  [() => bandMfStrategy({ bands: 0 }), /bands must be an integer ≥ 1/],
  [() => bandMfStrategy({ band: 4 } as never), /no option 'band'/],
  [() => bandMfStrategy({ bands: 4, momentum: 1 }), /momentum/],
  [() => bandMfStrategy({ bands: 4 }).coefficients({ steps: 3 }), /at most 3 for a run of 3 steps/],
  [() => bandMfStrategy({ bands: 2, learningRates: [1, NaN] }), /learningRates\[1\]/],
  [() => bandMfStrategy({ bands: 2, learningRates: [0, 0] }), /positive rate/],
  [() => bltStrategy({ learningRates: [1, 1] }).coefficients({ steps: 3 }), /2 entries.*3 steps/],
  [() => bltStrategy({ maxBuffers: 33 }), /maxBuffers/],
  [() => lambdaCgdStrategy({ lambda: 1 }), /lambda/],
  [() => lambdaCgdStrategy({ lambda: 0.5, normalized: 1 as never }), /normalized/],
  [() => bisrStrategy({ bandwidth: 1 }), /bandwidth/],
  [() => bsrStrategy({ bandwidth: 4, alpha: 0.5, beta: 0.5 }), /beta/],
  [() => identityStrategy().sensitivity({ steps: 2 ** 32 + 5 }), /steps/],
  [() => identityStrategy().sensitivity({ steps: 5, minSep: 0 }), /minSep/],
  [() => identityStrategy().sensitivity({ steps: 5, epochs: 2 } as never), /no option 'epochs'/],
])('bad input %# is refused', (call, message) => {
  expect(call).toThrow(ConfigurationError);
  expect(call).toThrow(message);
});
