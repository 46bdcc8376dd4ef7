import fc from 'fast-check';
import { addon, BLOCK } from '../../../../lib/privacy/accounting/dpftrl/addon';
import {
  joinProbability,
  minSepModel,
  tiltableMinSep,
} from '../../../../lib/privacy/accounting/dpftrl/b-min-sep';
import { binModel, tiltableBins } from '../../../../lib/privacy/accounting/dpftrl/balls-in-bins';
import { cumulantOf } from '../../../../lib/privacy/accounting/dpftrl/tilting';
import {
  bisrStrategy,
  checkResolvedStrategy,
  identityStrategy,
  lambdaCgdStrategy,
  type ResolvedStrategy,
  resolveStrategy,
} from '../../../../lib/privacy/strategies';
import { denseStrategy, expectClose, patterns } from '../../strategies/dense';
import { draw, expectMean, hockeyStick, quadrature } from './losses';

function banded(taps: number[], steps: number): ResolvedStrategy {
  const recurrence = { form: 'pastOutputs', taps };
  return checkResolvedStrategy({ name: 'bsr', steps, recurrence, normalized: false });
}

const dot = (a: number[], b: number[]): number => a.reduce((sum, x, i) => sum + x * b[i], 0);

/** The sum of the given columns of |C|. */
function columnSum(strategy: ResolvedStrategy): (steps: number[]) => number[] {
  const matrix = denseStrategy(strategy);
  return (steps) => matrix.map((row) => steps.reduce((sum, s) => sum + Math.abs(row[s]), 0));
}

function binSums(strategy: ResolvedStrategy, bins: number): number[][] {
  const [sum, length] = [columnSum(strategy), strategy.steps / bins];
  return Array.from({ length: bins }, (_, i) =>
    sum(Array.from({ length }, (_, e) => i + e * bins)),
  );
}

/** Each pattern's probability and mean output, by walking the sampler's wait counter. */
function minSepMixture(strategy: ResolvedStrategy, b: number, p: number): [number, number[]][] {
  const sum = columnSum(strategy);
  return patterns(strategy.steps, b, strategy.steps).map((pattern) => {
    let total = 0;
    for (let start = 0; start < b; start++) {
      let [chance, wait] = [(start === 0 ? 1 : p) / (1 + (b - 1) * p), start];
      for (let t = 0; t < strategy.steps; t++) {
        const joins = pattern.includes(t);
        chance *= wait > 0 ? Number(!joins) : joins ? p : 1 - p;
        wait = joins ? b - 1 : Math.max(0, wait - 1);
      }
      total += chance;
    }
    return [total, sum(pattern)];
  });
}

test('the draws are independent standard normals, out to the tails', () => {
  const { noise } = draw(binModel(resolveStrategy(identityStrategy(), { steps: 4 }), 4), 1, {
    blocks: 8192,
  });
  [0, 1, 0, 3].forEach((moment, i) =>
    expectMean(
      noise.map((z) => z ** (i + 1)),
      moment,
    ),
  );
  expectMean(
    noise.map((z) => Number(z > 1)),
    0.158655254,
  );
  expectMean(
    noise.map((z) => Number(z < -3.5)),
    2.32629e-4,
  );
  for (const lag of [1, BLOCK, 2 * BLOCK, 4 * BLOCK]) {
    const products = noise.subarray(lag).map((z, i) => z * noise[i]);
    expectMean(products, 0);
    expectMean(
      products.map((product) => product ** 2),
      1,
    );
  }
});

describe('balls in bins', () => {
  test('the likelihood ratio is that of jax_privacy', () => {
    const strategy = banded([1, 0.5, 0.25, 0.125], 4);
    const model = binModel(strategy, 2);
    expectClose(model.gram, [3.203125, 1.90625, 1.90625, 2.8125], 7);
    const given = binSums(strategy, 2).map((bin) => dot(bin, [1, 0.5, -0.5, 2]));
    expect(-draw(model, 1, { blocks: 1, given }).add[0]).toBeCloseTo(0.94543527, 7);
  });

  test.each([
    ['normalised BISR', resolveStrategy(bisrStrategy({ bandwidth: 3, beta: 0.5 }), { steps: 21 })],
    ['negative coefficients', banded([1, -0.6, 0.3], 21)],
  ])('the Gram matrix and the covariance of the noise, for %s', (_, strategy) => {
    const [model, sums] = [binModel(strategy, 7), binSums(strategy, 7)];
    const expected = sums.flatMap((a) => sums.map((b) => dot(a, b)));
    expectClose(model.gram, expected, 7);
    const { noise } = draw(model, 1, { blocks: 512 });
    const at = (sample: number, i: number): number =>
      noise[(Math.floor(sample / BLOCK) * 7 + i) * BLOCK + (sample % BLOCK)];
    expected.forEach((entry, k) => {
      const products = new Float64Array(512 * BLOCK).map(
        (_, s) => at(s, k % 7) * at(s, Math.floor(k / 7)),
      );
      expectMean(products, entry);
    });
  });

  test('the Gram matrix of a long run', () => {
    const [lambda, steps, bins] = [0.995, 2500, 5];
    const strategy = resolveStrategy(lambdaCgdStrategy({ lambda }), { steps });
    const norms = Array.from({ length: steps }, (_, t) =>
      Math.sqrt(1 - lambda ** (2 * (steps - t))),
    );
    let corner = 0;
    for (let i = 0; i < steps; i += bins) {
      for (let j = bins - 1; j < steps; j += bins) {
        corner += (lambda ** Math.abs(j - i) * norms[Math.max(i, j)]) / norms[Math.min(i, j)];
      }
    }
    expect(binModel(strategy, bins).gram[bins - 1] / corner).toBeCloseTo(1, 7);
  });

  test.each([0, 0.7, 2.5])('with a tilt of %d, both directions average to the exact δ', (tilt) => {
    const [strategy, sigma, epsilon] = [banded([1, 0.8], 2), 1.2, 1.5];
    const means = binSums(strategy, 2).map((bin) => bin.map((x) => x / sigma));
    const exact = quadrature(
      means.map((mean) => [0.5, mean]),
      epsilon,
      0.04,
    );
    const drawn = draw(binModel(strategy, 2), sigma, {
      blocks: 4096,
      removeTilt: tilt,
      addTilt: tilt,
    });
    expectMean(hockeyStick(epsilon, drawn.remove, drawn.removeWeights), exact.remove);
    expectMean(hockeyStick(epsilon, drawn.add, drawn.addWeights), exact.add);
  });
});

describe('b-min-sep', () => {
  const rateFor = (p: number, b: number): number => p / (1 + (b - 1) * p);

  test('the join probability gives the mean rate', () => {
    expect(joinProbability(0.05, 4)).toBeCloseTo(1 / 17, 15);
    expect(joinProbability(1 / 93, 93)).toBeCloseTo(1, 12);
  });

  test('the likelihood ratio is that of jax_privacy', () => {
    const strategy = banded([0.8, 0.6], 5);
    const given = [0, 1, 2, 3, 4].map((i) => dot(columnSum(strategy)([i]), [1, 0.5, -0.5, 2, 0.3]));
    const { add } = draw(minSepModel(strategy, rateFor(0.25, 2)), 1, { blocks: 1, given });
    expect(-add[0]).toBeCloseTo(0.54279126, 7);
  });

  test.each([
    [0.3, 0.7],
    [1, 0.7],
    [0.01, 0.15],
    // So little noise that only the recurrence in logarithms can hold the ratio.
    [0.3, 0.04],
  ])('the likelihood ratio is the sum over all patterns, at p = %d and σ = %d', (p, sigma) => {
    const strategy = banded([1, -0.5, 0.4], 10);
    const y = Array.from({ length: 10 }, (_, t) => 2 * Math.sin(t * t + 1));
    const terms = minSepMixture(strategy, 3, p).map(
      ([chance, mean]) => Math.log(chance) + (dot(mean, y) - dot(mean, mean) / 2) / sigma ** 2,
    );
    const peak = Math.max(...terms);
    const logRatio = peak + Math.log(terms.reduce((sum, term) => sum + Math.exp(term - peak), 0));
    const given = y.map((_, i) => dot(columnSum(strategy)([i]), y) / sigma);
    const { add } = draw(minSepModel(strategy, rateFor(p, 3)), sigma, { blocks: 1, given });
    expect(-add[0]).toBeCloseTo(logRatio, 10);
  });

  test.each([0.2, 0.7, 1])(
    'tilted or not, both directions average to the exact δ at p = %d',
    (p) => {
      const [strategy, epsilon] = [banded([1, 0.7], 3), 0.3];
      const exact = quadrature(minSepMixture(strategy, 2, p), epsilon, 0.3);
      for (const tilt of [0, 0.8]) {
        const tilts = { removeTilt: tilt, addTilt: tilt };
        const drawn = draw(minSepModel(strategy, rateFor(p, 2)), 1, { blocks: 2048, ...tilts });
        expectMean(hockeyStick(epsilon, drawn.remove, drawn.removeWeights), exact.remove);
        expectMean(hockeyStick(epsilon, drawn.add, drawn.addWeights), exact.add);
      }
    },
  );

  test('over a longer run, the sampler and the ratio describe one law', () => {
    // E_P[Q/P] = E_Q[P/Q] = 1 holds only if the samples come from the law in the ratio.
    const model = minSepModel(banded([1, 0.6, 0.5, 0.4, 0.3], 43), 0.1);
    const { remove, add } = draw(model, 4, { blocks: 4096 });
    for (const losses of [remove, add])
      expectMean(
        losses.map((loss) => Math.exp(-loss)),
        1,
      );
  });
});

test('no tilted sample weighs more than its bound assumes', () => {
  const hundredths = (min: number, max: number): fc.Arbitrary<number> =>
    fc.integer({ min, max }).map((value) => value / 100);
  const cases = fc.record({
    rest: fc.array(hundredths(-90, 90), { maxLength: 3 }),
    epochs: fc.integer({ min: 1, max: 5 }),
    share: fc.oneof(hundredths(1, 100), fc.constantFrom(1, 1e-9)),
    sigma: hundredths(10, 500),
    tilt: hundredths(1, 400),
  });
  let nearest = -Infinity;
  fc.assert(
    fc.property(cases, ({ rest, epochs, share, sigma, tilt }) => {
      const strategy = banded([1, ...rest], 4 * epochs);
      for (const subject of [
        tiltableBins(binModel(strategy, 4), sigma),
        tiltableMinSep(minSepModel(strategy, share / (1 + rest.length)), sigma),
      ]) {
        const drawn = draw(subject.model, sigma, { blocks: 8, removeTilt: tilt, addTilt: tilt });
        for (const name of ['remove', 'add'] as const) {
          const cumulant = cumulantOf(subject, name)(tilt);
          const excess = Math.max(
            ...drawn[`${name}Weights`].map(
              (weight, i) => weight + tilt * drawn[name][i] - cumulant,
            ),
          );
          expect(excess).toBeLessThan(1e-9);
          nearest = Math.max(nearest, excess);
        }
      }
    }),
    { seed: 5, numRuns: 300 },
  );
  expect(nearest).toBeGreaterThan(-1e-3);
});

test('a sample depends on its position, not on its batch', () => {
  const strategy = banded([1, 0.5], 6);
  for (const model of [binModel(strategy, 3), minSepModel(strategy, 0.2)]) {
    const [whole, part] = [
      draw(model, 1, { blocks: 9 }),
      draw(model, 1, { blocks: 2, firstBlock: 7 }),
    ];
    expect(part.remove).toEqual(whole.remove.slice(7 * BLOCK));
    expect(part.add).toEqual(whole.add.slice(7 * BLOCK));
  }
});

test('the addon refuses bad arguments without crashing', () => {
  const array = (length: number): Float64Array => new Float64Array(length).fill(1);
  const batch = (rows: number): unknown[] => [
    1,
    0,
    1,
    1,
    array(32 * rows),
    0,
    array(32),
    array(32),
    1,
    array(32),
    array(32),
    0,
    0,
  ];
  const calls: Record<string, unknown[]> = {
    optimizeBands: [array(4), array(4), array(2)],
    optimizeBuffers: [array(4), array(4), 1, 1, 2],
    binGram: [array(4), array(4), 2],
    cholesky: [array(1), 1],
    sampleBallsInBins: [array(4), array(4), 2, ...batch(2)],
    sampleBMinSep: [array(2), 4, array(2), ...batch(4)],
  };
  for (const [name, valid] of Object.entries(calls)) {
    const call = (addon() as unknown as Record<string, (...args: unknown[]) => unknown>)[name];
    call(...valid);
    valid.forEach((value, i) => {
      const wrong = typeof value === 'number' ? [2 ** 60] : [new Float32Array(32), array(777)];
      const isReal = name.startsWith('sample') && [6, 11, 14].includes(i);
      for (const bad of [undefined, NaN, 'x', ...(isReal ? [] : wrong)]) {
        expect(() => call(...valid.with(i, bad))).toThrow();
      }
    });
  }
});
