import { fillGaussian, indexKey, key } from '../../../lib/base/random';
import { expectDistribution, normalCells, normalMass } from './statistics';

test('a billion Gaussians are normal out to the largest of them', () => {
  const cells = normalCells(5.5);
  const values = new Float32Array(1_000_000);
  for (let round = 0; round < 1000; round++)
    cells.add(fillGaussian(indexKey(key(1), round), values));
  expectDistribution(cells.counts, cells.probabilities);
  // A float32 inverse CDF ends at 5.17, and would leave these cells empty.
  const beyond = [0, 1, -2, -1].reduce((sum, cell) => sum + cells.counts.at(cell)!, 0);
  const expected = 2e9 * normalMass(5.25, Infinity);
  expect(Math.abs(beyond - expected)).toBeLessThan(4 * Math.sqrt(expected));
}, 120_000);
