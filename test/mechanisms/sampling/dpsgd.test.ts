import fc from 'fast-check';
import { ConfigurationError } from '../../../lib/base/errors';
import { key } from '../../../lib/base/random';
import { kOutOfTSampler, poissonSampler } from '../../../lib/mechanisms/sampling';
import { binomial, expectDistribution } from '../../base/random/statistics';
import { expectLaw, stepsOf } from './schedules';

describe('poissonSampler', () => {
  test.each([0.3, 0.8])(
    'takes each record at each step independently, at rate %d',
    (sampleRate) => {
      expectLaw(
        (datasetSize, seed) =>
          poissonSampler({ datasetSize, sampleRate, steps: 5, key: key(seed) }),
        ({ length }) => sampleRate ** length * (1 - sampleRate) ** (5 - length),
      );
    },
  );

  test('yields empty batches: one in 21, for 100 records at rate 0.03', () => {
    const counts = [0, 0];
    for (const batch of poissonSampler({
      datasetSize: 100,
      sampleRate: 0.03,
      steps: 10_000,
      key: key(1),
    }))
      counts[Number(batch.length > 0)]++;
    expect(counts[0] + counts[1]).toBe(10_000);
    expectDistribution(counts, [0.97 ** 100, 1 - 0.97 ** 100]);
  });

  test('handles the ends of every range', () => {
    const first = (datasetSize: number, sampleRate: number) => [
      ...[...poissonSampler({ datasetSize, sampleRate, steps: 1 })][0],
    ];
    expect([first(3, 0), first(3, 1), first(0, 0.5), first(3, 5e-324)]).toEqual([
      [],
      [0, 1, 2],
      [],
      [],
    ]);
    expect([...poissonSampler({ datasetSize: 3, sampleRate: 1, steps: 0 })]).toEqual([]);
  });

  test('covers two billion records evenly without visiting them', () => {
    const datasetSize = 2 ** 31 - 1;
    const counts = new Array(8).fill(0);
    for (const batch of poissonSampler({ datasetSize, sampleRate: 1e-8, steps: 1000, key: key(2) }))
      for (const record of batch) counts[record >> 28]++;
    expectDistribution(counts, new Array(8).fill(1 / 8));
    expect(counts.reduce((a, b) => a + b) / (datasetSize * 1e-5)).toBeCloseTo(1, 1);
  });

  test('truncates to a uniform subset', () => {
    const counts = new Array(32).fill(0);
    for (const batch of poissonSampler({
      datasetSize: 5,
      sampleRate: 0.6,
      steps: 10_000,
      truncatedBatchSize: 2,
      key: key(3),
    })) {
      counts[batch.reduce((mask, record) => mask | (1 << record), 0)]++;
    }
    const [none, one] = binomial(5, 0.6);
    const bySize = [none, one / 5, (1 - none - one) / 10];
    expectDistribution(
      counts,
      counts.map((_, mask) => bySize[stepsOf(mask).length] ?? 0),
    );
  });

  test('gives a record a binomial number of copies over the workers', () => {
    const options = { datasetSize: 20_000, sampleRate: 0.3, steps: 1, workers: 4, key: key(4) };
    const [batch] = poissonSampler(options);
    const copies = new Int32Array(options.datasetSize);
    for (const record of batch) copies[record]++;
    const counts = [0, 0, 0, 0, 0];
    for (const count of copies) counts[count]++;
    expectDistribution(counts, binomial(4, 0.3));
    const parts = [0, 1, 2, 3].flatMap((worker) => [
      ...[...poissonSampler({ ...options, worker })][0],
    ]);
    expect(Int32Array.from(parts)).toEqual(batch);
  });

  test.each([
    [{ sampleRate: 256 }, /batchSize \/ datasetSize/],
    [{ sampleRate: NaN }, /sampleRate/],
    [{ datasetSize: 2 ** 32 + 5 }, /datasetSize/],
    [{ steps: 1.5 }, /steps/],
    [{ truncatedBatchSize: 0 }, /truncatedBatchSize/],
    [{ truncatedBatchSize: 5, workers: 2 }, /No accountant/],
    [{ workers: 2, worker: 2 }, /worker/],
    [{ key: 42 }, /key\(42\)/],
    [{ shuffle: true }, /no option 'shuffle'/],
  ])('refuses %j', (change, message) => {
    const make = () =>
      poissonSampler({ datasetSize: 10, sampleRate: 0.1, steps: 1, ...(change as object) });
    expect(make).toThrow(ConfigurationError);
    expect(make).toThrow(message);
  });
});

describe('kOutOfTSampler', () => {
  test('block: one uniform step in each block, the longer blocks last', () => {
    const blockOf = [0, 0, 1, 1, 1, 2, 2, 2];
    expectLaw(
      (datasetSize, seed) => kOutOfTSampler({ datasetSize, k: 3, t: 8, key: key(seed) }),
      (steps) => (steps.map((step) => blockOf[step]).join() === '0,1,2' ? 1 / 18 : 0),
    );
  });

  test('total: a uniform subset of the steps', () => {
    expectLaw(
      (datasetSize, seed) =>
        kOutOfTSampler({ datasetSize, k: 3, t: 7, allocation: 'total', key: key(seed) }),
      ({ length }) => (length === 3 ? 1 / 35 : 0),
    );
  });

  test('uses every record in exactly k steps', () => {
    const allocations = fc.constantFrom('block' as const, 'total' as const);
    fc.assert(
      fc.property(
        fc.nat(30),
        fc.integer({ min: 1, max: 20 }),
        fc.nat(20),
        allocations,
        (datasetSize, k, spare, allocation) => {
          const batches = [
            ...kOutOfTSampler({ datasetSize, k, t: k + spare, allocation, key: key(spare) }),
          ];
          const uses = new Array(datasetSize).fill(0);
          for (const batch of batches) for (const record of new Set(batch)) uses[record]++;
          return batches.length === k + spare && uses.every((count) => count === k);
        },
      ),
      { seed: 1 },
    );
  });

  test.each([{ k: 0 }, { k: 6 }, { t: NaN }, { allocation: 'any' }, { steps: 5 }])(
    'refuses %j',
    (change) => {
      expect(() => kOutOfTSampler({ datasetSize: 10, k: 2, t: 5, ...(change as object) })).toThrow(
        ConfigurationError,
      );
    },
  );
});
