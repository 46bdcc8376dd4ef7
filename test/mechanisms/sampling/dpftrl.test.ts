import { bsrStrategy, dpftrl, dpsgd, lambdaCgdStrategy } from '../../../lib/accounting';
import { ConfigurationError } from '../../../lib/base/errors';
import { key } from '../../../lib/base/random';
import {
  ballsInBinsSampler,
  bMinSepSampler,
  cyclicPoissonSampler,
  sequentialSampler,
} from '../../../lib/mechanisms/sampling';
import shortRun from './fixtures/short-sequential-v1.json';
import { expectLaw, schedulesOf, stepsOf } from './schedules';

const banded = (bandwidth: number) => dpftrl.mfGaussian(1, bsrStrategy({ bandwidth }));
const unbanded = lambdaCgdStrategy({ lambda: 0.5 });

test('cyclic Poisson: one kept group, sampled at each of its turns', () => {
  const process = dpftrl.poisson(banded(3), { sampleRate: 0.4, steps: 7 });
  const inGroup = (steps: number[], group: number) =>
    steps.every((step) => step % 3 === group)
      ? 0.4 ** steps.length * 0.6 ** ((group === 0 ? 3 : 2) - steps.length)
      : 0;
  expectLaw(
    (datasetSize, seed) => cyclicPoissonSampler({ process, datasetSize, key: key(seed) }),
    (steps) => (inGroup(steps, 0) + inGroup(steps, 1) + inGroup(steps, 2)) / 3,
  );
});

test('balls in bins: one kept bin, at every one of its turns', () => {
  const process = dpftrl.ballsInBins(dpftrl.mfGaussian(1, unbanded), { bins: 3, steps: 6 });
  expectLaw(
    (datasetSize, seed) => ballsInBinsSampler({ process, datasetSize, key: key(seed) }),
    (steps) => (['0,3', '1,4', '2,5'].includes(steps.join()) ? 1 / 3 : 0),
  );
});

describe('b-min-sep', () => {
  test.each([
    [3, 0.2],
    [1, 0.4],
    [3, 1 / 3],
  ])(
    'follows the waiting chain from its warm start, for b = %i and rate %d',
    (b, participationRate) => {
      const process = dpftrl.bMinSep(banded(b), { participationRate, steps: 6 });
      const p = Math.min(1, participationRate / (1 - (b - 1) * participationRate));
      const law = (steps: number[]) => {
        let total = 0;
        for (let firstWait = 0; firstWait < b; firstWait++) {
          let probability = (firstWait === 0 ? 1 : p) / (1 + (b - 1) * p);
          for (let step = 0, wait = firstWait; step < 6; step++) {
            const joins = steps.includes(step);
            probability *= wait > 0 ? Number(!joins) : joins ? p : 1 - p;
            wait = joins ? b - 1 : Math.max(0, wait - 1);
          }
          total += probability;
        }
        return total;
      };
      expectLaw(
        (datasetSize, seed) => bMinSepSampler({ process, datasetSize, key: key(seed) }),
        law,
      );
    },
  );

  test('has its mean rate from the first step', () => {
    const process = dpftrl.bMinSep(banded(4), { participationRate: 0.05, steps: 8 });
    const rates = [...bMinSepSampler({ process, datasetSize: 2_000_000, key: key(1) })].map(
      ({ length }) => length / 2_000_000,
    );
    expect(rates).toHaveLength(8);
    for (const rate of rates) expect(Math.abs(rate - 0.05)).toBeLessThan(0.0006);
  });
});

describe('sequential', () => {
  test('repeats its batches, and deals each record independently', () => {
    const process = dpftrl.mfGaussian(1, unbanded, { steps: 7, minSep: 3, maxParticipations: 3 });
    expectLaw(
      (datasetSize, seed) => sequentialSampler({ process, datasetSize, key: key(seed) }),
      (steps) => (['0,3,6', '1,4', '2,5'].includes(steps.join()) ? 1 / 3 : 0),
    );
  });

  test.each([
    [12, 3, 4],
    [12, 3, 2],
    [12, 1, 1],
    [11, 2, 3],
    [5, 1000, 1],
    [4, 1, 4],
  ])(
    'keeps to the bounds over %i steps, %i apart and at most %i times',
    (steps, minSep, maxParticipations) => {
      const process = dpftrl.mfGaussian(1, unbanded, { steps, minSep, maxParticipations });
      for (const mask of new Set(
        schedulesOf(sequentialSampler({ process, datasetSize: 300, key: key(1) }), 300),
      )) {
        const own = stepsOf(mask);
        if (minSep <= steps) expect(own.length).toBeGreaterThan(0);
        expect(own.length).toBeLessThanOrEqual(maxParticipations);
        expect(own.slice(1).every((step, i) => step - own[i] >= minSep)).toBe(true);
      }
    },
  );

  const short = dpftrl.mfGaussian(1, unbanded, { steps: 10, minSep: 600, maxParticipations: 1 });

  test('keeps the size of its batches in a run shorter than an epoch', () => {
    const sampler = sequentialSampler({ process: short, datasetSize: 60_000, key: key(1) });
    for (const { length } of sampler) expect(Math.abs(length - 100)).toBeLessThan(40);
    const endless = dpftrl.mfGaussian(1, unbanded, { steps: 2, minSep: 2 ** 50 });
    expect(
      [...sequentialSampler({ process: endless, datasetSize: 9, key: key(1) })].map(
        ({ length }) => length,
      ),
    ).toEqual([0, 0]);
  });

  test('keeps the dealing of a state that gives no epoch, so that no record has two turns', () => {
    const make = () => sequentialSampler({ process: short, datasetSize: 200 });
    const [sampler, again] = [make(), make()];
    sampler.restore(shortRun.state as never);
    again.restore(sampler.state());
    expect([...again].map((batch) => batch.join(' '))).toEqual(shortRun.batches);
    expect(() => make().restore({ ...sampler.state(), epoch: 5 })).toThrow(/its epoch is 5/);
  });
});

test('a sampler refuses a process that does not price it, and names the one that fits', () => {
  const pairs = [
    [cyclicPoissonSampler, dpftrl.poisson(banded(2), { sampleRate: 0.5, steps: 4 })],
    [ballsInBinsSampler, dpftrl.ballsInBins(banded(2), { bins: 2, steps: 4 })],
    [bMinSepSampler, dpftrl.bMinSep(banded(2), { participationRate: 0.1, steps: 4 })],
    [
      sequentialSampler,
      dpftrl.mfGaussian(1, unbanded, { steps: 4, minSep: 2, maxParticipations: 2 }),
    ],
  ] as const;
  for (const [sampler, own] of pairs) {
    for (const [other, process] of pairs) {
      if (other !== sampler)
        expect(() => sampler({ process, datasetSize: 5 })).toThrow(`Use ${other.name}`);
    }
    for (const process of [dpsgd.gaussian(1), banded(2), undefined]) {
      expect(() => sampler({ process: process!, datasetSize: 5 })).toThrow(ConfigurationError);
    }
    expect(() => sampler({ process: own, datasetSize: -1 })).toThrow(/datasetSize/);
  }
});
