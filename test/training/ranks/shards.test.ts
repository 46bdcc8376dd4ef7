import fc from 'fast-check';
import { RandomStream, key } from '../../../lib/base/random';
import { isOverlap } from '../../../lib/training/ranks/shards';

/** Whether any rank would refuse these shards, whose rows are numbers. */
function refused(shards: number[][]): boolean {
  const times = (rows: number[], row: number) => rows.filter((other) => other === row).length;
  const tallies = shards.map((own) =>
    [...new Set(own)].map((row) => ({
      own: times(own, row),
      elsewhere: times(shards.flat(), row) - times(own, row),
    })),
  );
  const repeats = tallies.flat().some(({ own }) => own > 1);
  return tallies.some((counts) => isOverlap(counts, 1 / shards.length, repeats));
}

function people(seed: number, ranks: number, kinds: number): number[][] {
  const random = new RandomStream(key(seed));
  return Array.from({ length: ranks }, () =>
    Array.from({ length: 100 }, () => random.below(kinds)),
  );
}

const cases = [fc.nat(), fc.integer({ min: 2, max: 3 })] as const;

test('different people pass, whether their rows are all unlike or often equal', () => {
  const kinds = fc.constantFrom(4, 10, 100, 300, 2 ** 32);
  fc.assert(
    fc.property(...cases, kinds, (...given) => !refused(people(...given))),
    { seed: 1, numRuns: 40 },
  );
});

test('a shard and its copy are refused, however few kinds of row there are', () => {
  const copied = (seed: number, _: number, kinds: number) => {
    const [own] = people(seed, 1, kinds);
    return refused([own, own.toReversed()]);
  };
  fc.assert(fc.property(...cases, fc.constantFrom(1, 2, 10, 300, 2 ** 32), copied), {
    seed: 1,
    numRuns: 40,
  });
  const balanced = Array.from({ length: 100 }, (_, row) => row % 10);
  expect(refused([balanced, balanced.toSorted()])).toBe(true);
});

test('so is a near copy of rows that are mostly alike', () => {
  const own = people(1, 10, 35).flat();
  expect(refused([own, own.slice(20)])).toBe(true);
  expect(refused([own, people(2, 10, 35).flat()])).toBe(false);
});

test('a partial overlap is refused, also where some rows repeat by chance', () => {
  const [a, b] = people(1, 2, 2 ** 32);
  expect(refused([a, [...b, a[0]]])).toBe(true);
  expect(
    refused([
      [...a, a[0]],
      [...b, ...a.slice(50)],
    ]),
  ).toBe(true);
});
