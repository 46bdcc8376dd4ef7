import type { Sampler } from '../../../lib/mechanisms/sampling';
import { expectDistribution } from '../../base/random/statistics';

/** Each record's steps, as a bit mask. Checks that batches are ascending and in range. */
export function schedulesOf(sampler: Sampler, datasetSize: number): Int32Array {
  const masks = new Int32Array(datasetSize);
  [...sampler].forEach((batch, step) => {
    expect(batch.every((record, i) => record < datasetSize && record > (batch[i - 1] ?? -1))).toBe(
      true,
    );
    for (const record of batch) masks[record] |= 1 << step;
  });
  return masks;
}

export function stepsOf(mask: number): number[] {
  return [...mask.toString(2)].reverse().flatMap((bit, step) => (bit === '1' ? [step] : []));
}

/**
 * Checks the whole law of a record's steps against `law`, and that two records are independent:
 * both neighbours in one large run, and the two of a dataset of two over many keys.
 */
export function expectLaw(
  make: (datasetSize: number, seed: number) => Sampler,
  law: (steps: number[]) => number,
): void {
  const sampler = make(60_000, 0);
  const single = Array.from({ length: 2 ** sampler.steps }, (_, mask) => law(stepsOf(mask)));
  const masks = schedulesOf(sampler, 60_000);
  const counts = single.map(() => 0);
  for (const mask of masks) counts[mask]++;
  expectDistribution(counts, single);

  // Pairs are compared by their first two steps, which keeps every cell well filled.
  const early = [0, 0, 0, 0];
  single.forEach((probability, mask) => (early[mask & 3] += probability));
  const joint = early.flatMap((a) => early.map((b) => a * b));
  const [neighbours, alone] = [joint.map(() => 0), joint.map(() => 0)];
  for (let i = 0; i < masks.length; i += 2) neighbours[4 * (masks[i] & 3) + (masks[i + 1] & 3)]++;
  expectDistribution(neighbours, joint);
  for (let seed = 1; seed <= 1500; seed++) {
    const [first, second] = make(2, seed);
    const early = (record: number) =>
      Number(first.includes(record)) + 2 * Number(second.includes(record));
    alone[4 * early(0) + early(1)]++;
  }
  expectDistribution(alone, joint);
}
