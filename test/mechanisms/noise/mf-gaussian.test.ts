import * as tf from '@tensorflow/tfjs';
import {
  bandMfStrategy,
  bisrStrategy,
  bltStrategy,
  bsrStrategy,
  dpftrl,
  dpsgd,
  identityStrategy,
  lambdaCgdStrategy,
} from '../../../lib/accounting';
import { runOf } from '../../../lib/privacy/accounting/dpftrl/run';
import { BudgetExceededError, ConfigurationError, FormatError } from '../../../lib/base/errors';
import { mfGaussianNoise, type NoiseState } from '../../../lib/mechanisms/noise';
import { filterOf, roundingFactor } from '../../../lib/mechanisms/noise/filter';
import { FilterStep } from '../../../lib/mechanisms/noise/filter-step';
import { fillGaussian, indexKey, key, purposeKey } from '../../../lib/base/random';
import {
  bufferCount,
  inverseColumn,
  type Recurrence,
  type Strategy,
} from '../../../lib/privacy/strategies';
import { meanProduct } from '../../base/random/statistics';
import pinned from './fixtures/mf-gaussian-v1.json';
import { fromStored, toStored } from './stored';
import { oneGroup, valuesOf, zeroSum } from './sums';

beforeAll(() => tf.setBackend('cpu'));

const steps = 12;
const participation = { steps, minSep: 4, maxParticipations: 3 };
const processOf = (strategy: Strategy, noiseMultiplier = 1) =>
  dpftrl.mfGaussian(noiseMultiplier, strategy, participation);
const range = (length: number) => Array.from({ length }, (_, i) => i);

/** C⁻¹, by forward substitution on the dense matrix of the strategy's public coefficients. */
function denseInverse(strategy: Strategy, normalized: boolean): number[][] {
  const column = strategy.coefficients(participation);
  const entry = (t: number, s: number) =>
    column[t - s] / (normalized ? Math.hypot(...column.slice(0, steps - s)) : 1);
  const inverse: number[][] = [];
  for (const t of range(steps)) {
    inverse.push(
      range(steps).map(
        (s) =>
          range(t).reduce((rest, j) => rest - entry(t, j) * inverse[j][s], Number(s === t)) /
          entry(t, t),
      ),
    );
  }
  return inverse;
}

const dot = (a: number[], b: number[]) => meanProduct(a, b) * a.length;

describe.each([
  ['identity', identityStrategy(), false],
  ['BandMF', bandMfStrategy({ bands: 4 }), false],
  ['BSR', bsrStrategy({ bandwidth: 3, beta: 0.9 }), false],
  ['BLT', bltStrategy({ maxBuffers: 3 }), false],
  ['BISR', bisrStrategy({ bandwidth: 4 }), true],
  ['λ-CGD', lambdaCgdStrategy({ lambda: 0.9 }), true],
] as const)('%s', (_, strategy, normalized) => {
  const process = processOf(strategy, 1.5);
  const inverse = denseInverse(strategy, normalized);

  test('adds σΔ·C⁻¹z to the sum, and states its deviation', () => {
    const stream = indexKey(purposeKey(key(1), 'correlated noise'), 0);
    const z = range(steps).map((step) => fillGaussian(indexKey(stream, step), new Float32Array(7)));
    const noise = mfGaussianNoise({ process, key: key(1) });
    const clipped = oneGroup(
      { w: tf.range(0, 6).reshape([2, 3]), b: tf.scalar(6), none: tf.zeros([0]) },
      2,
    );
    for (const row of inverse) {
      const noised = noise.add(clipped);
      expect(noised.grads.w.shape).toEqual([2, 3]);
      expect(valuesOf(noised)).toEqual(
        range(7).map((i) =>
          expect.closeTo(
            i +
              3 *
                dot(
                  row,
                  z.map((draw) => draw[i]),
                ),
            4,
          ),
        ),
      );
      expect(noised.stddev / (3 * Math.hypot(...row))).toBeCloseTo(1, 5);
    }
    expect(() => noise.add(clipped)).toThrow(BudgetExceededError);
  });

  test('has the covariance σ²Δ²·C⁻¹C⁻ᵀ, across a restore', () => {
    const size = 20_000;
    const clipped = zeroSum({ w: [size, 1 / 1.5] });
    let noise = mfGaussianNoise({ process, key: key(2) });
    const draws = range(5).map((step) => {
      if (step === 3) {
        const state = noise.state();
        (noise = mfGaussianNoise({ process })).restore(state);
      }
      return noise.add(clipped).grads.w.dataSync();
    });
    draws.forEach((a, s) =>
      draws.forEach((b, t) => {
        const error = Math.hypot(...inverse[s]) * Math.hypot(...inverse[t]) * Math.sqrt(2 / size);
        expect(Math.abs(meanProduct(a, b) - dot(inverse[s], inverse[t]))).toBeLessThan(4 * error);
      }),
    );
  });

  test('resumes to the bit from any step, under other names', () => {
    const sumOf = (name: string) => ({
      ...zeroSum({ [name]: [3, 1], b: [2, 2] }),
      secondMoments: zeroSum({ [name]: [3, 1], b: [2, 4] }),
    });
    const unbroken = mfGaussianNoise({ process });
    let state = unbroken.state();
    for (let step = 0; step < steps; step++) {
      const resumed = mfGaussianNoise({ process });
      resumed.restore(fromStored(toStored(state)));
      const [a, b] = [unbroken.add(sumOf('kernel')), resumed.add(sumOf('kernel_1'))];
      expect([b, b.secondMoments!].map(valuesOf)).toEqual([a, a.secondMoments!].map(valuesOf));
      state = resumed.state();
    }
  });

  test('holds its buffers and nothing else, in and out of tidy', () => {
    const clipped = zeroSum({ a: [70, 1], b: [30, 1] });
    const before = tf.memory();
    const noise = mfGaussianNoise({ process });
    for (let step = 0; step < 8; step++) {
      if (step % 2) tf.dispose(noise.add(clipped));
      else tf.tidy(() => void noise.add(clipped));
    }
    tf.tidy(() => noise.restore(noise.state()));
    tf.dispose(noise.add(clipped));
    const buffers = bufferCount(runOf('test', process).strategy);
    expect(tf.memory().numTensors - before.numTensors).toBe(buffers);
    expect(tf.memory().numBytes - before.numBytes).toBe(400 * buffers);
    noise.dispose();
    expect(tf.memory()).toEqual(before);
    expect(() => noise.add(clipped)).toThrow(/disposed/);
  });
});

test('λ-CGD holds no buffer, and has the row norms of the dense inverse', () => {
  const noise = mfGaussianNoise({ process: processOf(lambdaCgdStrategy({ lambda: 0.9 })) });
  const stddevs = range(steps).map(() => noise.add(zeroSum({ w: [1, 1] })).stddev);
  // From NumPy.
  expect([stddevs[0], stddevs[1], stddevs[11]]).toEqual(
    [2.200758, 2.930562, 1.345362].map((norm) => expect.closeTo(norm, 5)),
  );
  expect(noise.state().buffers).toEqual([[]]);
});

test('groups and second moments get their shares, the same C, and independent z', () => {
  const strategy = bsrStrategy({ bandwidth: 3 });
  const inverse = denseInverse(strategy, false);
  const noise = mfGaussianNoise({ process: processOf(strategy), key: key(3) });
  const size = 20_000;
  const clipped = {
    ...zeroSum({ a: [size, 1], b: [size, 2] }),
    secondMoments: zeroSum({ a: [size, 1], b: [size, 4] }),
  };
  const scales = [1, 2, 1, 4].map((bound) => Math.sqrt(bound * 8));
  const draws = range(2).flatMap((step) => {
    const { grads, secondMoments } = noise.add(clipped);
    return [grads.a, grads.b, secondMoments!.grads.a, secondMoments!.grads.b].map(
      (tensor, block) => ({ step, block, values: tensor.dataSync() }),
    );
  });
  for (const a of draws) {
    for (const b of draws) {
      const covariance = meanProduct(a.values, b.values) / (scales[a.block] * scales[b.block]);
      expect(
        Math.abs(covariance - (a.block === b.block ? dot(inverse[a.step], inverse[b.step]) : 0)),
      ).toBeLessThan(0.05);
    }
  }
});

describe('filters', () => {
  function impulseResponse(recurrence: Recurrence, length: number): number[] {
    const filter = filterOf(recurrence);
    let buffers: tf.Tensor[] = [];
    return range(length).map((step) => {
      const draw = (lag: number, scale: number) => tf.tensor1d([step === lag ? scale : 0]);
      const next = new FilterStep(filter, step, 1, draw, buffers);
      const [noise] = next.noise().dataSync();
      buffers = next.nextBuffers();
      return noise;
    });
  }

  test('a BLT answers an impulse as its dense inverse does', () => {
    expect(
      impulseResponse({ form: 'buffers', decays: [0.9, 0.5], weights: [0.2, 0.3] }, 4),
    ).toEqual([1, -0.5, -0.08, -0.032].map((value) => expect.closeTo(value, 6)));
  });

  test.each<[Recurrence, number]>([
    [{ form: 'pastOutputs', taps: [0.7, 0.5, 0.41, 0.3] }, 1e-6],
    [{ form: 'pastInputs', taps: [1, -0.9999] }, 1e-3],
    [{ form: 'buffers', decays: [1 - 1e-8, 0.7], weights: [0.01, 0.3] }, 1e-6],
  ])('%j makes up for its rounded coefficients with a little more noise', (recurrence, most) => {
    const inverse = inverseColumn({ name: 'blt', steps: 5000, recurrence, normalized: false });
    const excess = roundingFactor(filterOf(recurrence), inverse) - 1;
    expect(excess).toBeGreaterThan(0);
    expect(excess).toBeLessThan(most);
  });

  test('the factor for λ-CGD is 1 + |λ′ − λ| / (1 − λ′), and reaches the noise', () => {
    const [lambda, length] = [0.999, 40_000];
    const rounded = Math.fround(lambda);
    const process = dpftrl.mfGaussian(1, lambdaCgdStrategy({ lambda }), {
      steps: length,
      minSep: length,
      maxParticipations: 1,
    });
    const { stddev } = mfGaussianNoise({ process }).add(zeroSum({ w: [1, 1] }));
    expect(stddev * Math.sqrt(1 - lambda ** 2)).toBeCloseTo(
      1 + Math.abs(rounded - lambda) / (1 - rounded),
      9,
    );
  });
});

describe('refusals', () => {
  const process = processOf(bsrStrategy({ bandwidth: 3 }));
  const sum = () => zeroSum({ a: [2, 1], b: [2, 1] });

  test('a step that the process does not price is refused, and changes nothing', () => {
    const [noise, untouched] = [0, 1].map(() => mfGaussianNoise({ process, key: key(4) }));
    expect(() => noise.add({ ...sum(), adaptive: true })).toThrow(/adaptive clipping/);
    noise.add(sum());
    untouched.add(sum());
    const cases: [unknown, RegExp][] = [
      [zeroSum({ a: [2, 1], b: [2, 0.5] }), /bound of 'b' went from 1 to 0.5/],
      [zeroSum({ b: [2, 1], a: [2, 1] }), /where another variable was/],
      [zeroSum({ a: [3, 1], b: [1, 1] }), /where another variable was/],
      [zeroSum({ a: [2, 1] }), /from 2 to 1/],
      [oneGroup(sum().grads, 1), /another group/],
      [{ ...sum(), secondMoments: sum() }, /second moments/],
      [sum().grads, /with a bound/],
    ];
    for (const [clipped, message] of cases)
      expect(() => noise.add(clipped as never)).toThrow(message);
    expect(valuesOf(noise.add(sum()))).toEqual(valuesOf(untouched.add(sum())));
  });

  test('a restore remembers the bound and the horizon, and refuses a state that does not fit', () => {
    const [noise, resumed] = [0, 1].map(() => mfGaussianNoise({ process }));
    range(steps - 1).forEach(() => noise.add(sum()));
    const state = noise.state();
    const [held] = state.buffers!;
    for (const change of [
      { buffers: undefined },
      { buffers: [held.slice(1)] },
      { buffers: [[held[0], new Float32Array(3)]] },
      { layout: undefined },
      { position: 13 },
      { position: 0 },
    ]) {
      expect(() => resumed.restore({ ...state, ...change })).toThrow(FormatError);
    }
    const other = mfGaussianNoise({ process: processOf(bsrStrategy({ bandwidth: 3, beta: 0.5 })) });
    expect(() => other.restore(state)).toThrow(/same settings/);
    resumed.restore(state);
    expect(() => resumed.add(zeroSum({ a: [2, 2], b: [2, 1] }))).toThrow(/bound/);
    resumed.add(sum());
    expect(() => resumed.add(sum())).toThrow(BudgetExceededError);
  });

  test('only a whole-run process will do', () => {
    for (const given of [dpsgd.gaussian(1), dpftrl.mfGaussian(1, identityStrategy()), undefined]) {
      expect(() => mfGaussianNoise({ process: given! })).toThrow(ConfigurationError);
    }
    expect(() => mfGaussianNoise({ process, noiseMultiplier: 1 } as never)).toThrow(/no option/);
  });
});

test.each([
  ['bsr', bsrStrategy({ bandwidth: 3 })],
  ['lambdaCgd', lambdaCgdStrategy({ lambda: 0.9 })],
] as const)('a stored %s state opens, and gives the stored noise', (name, strategy) => {
  const noise = mfGaussianNoise({ process: processOf(strategy) });
  noise.restore(fromStored<NoiseState>(pinned[name].state));
  expect(valuesOf(noise.add(zeroSum({ a: [3, 1], b: [2, 2] })))).toEqual(pinned[name].next);
});
