import { sampler, tailRadius } from '../../../lib/base/random/discrete-noise';
import { key, RandomStream } from '../../../lib/base/random';

describe.each([
  ['laplace', 0.4],
  ['laplace', 10 / 3],
  ['gaussian', 0.6],
  ['gaussian', 2.345678],
] as const)('discrete %s of scale %d', (kind, scale) => {
  const values = Array.from({ length: 401 }, (_, i) => i - 200);
  const weight = (x: number) =>
    Math.exp(kind === 'laplace' ? -Math.abs(x) / scale : -0.5 * (x / scale) ** 2);
  const total = (xs: number[]) => xs.reduce((sum, x) => sum + weight(x), 0);
  const above = (r: number) => total(values.filter((x) => x > r)) / total(values);

  test('draws follow the mass function', () => {
    const draws = Array.from({ length: 30_000 }, sampler(kind, scale, new RandomStream(key(1))));
    for (const x of values.slice(185, 216)) {
      const expected = (draws.length * weight(x)) / total(values);
      const seen = draws.filter((draw) => draw === x).length;
      expect(Math.abs(seen - expected)).toBeLessThan(4 * Math.sqrt(expected) + 1);
    }
    // No one cell shows a scale that is 2% off, but the mean size does.
    const [size, square] = [1, 2].map(
      (power) =>
        values.reduce((sum, x) => sum + Math.abs(x) ** power * weight(x), 0) / total(values),
    );
    const seen = draws.reduce((sum, x) => sum + Math.abs(x), 0) / draws.length;
    expect(Math.abs(seen - size)).toBeLessThan(3 * Math.sqrt((square - size ** 2) / draws.length));
  });

  test.each([0.25, 0.025, 1e-9])('the radius bounds a tail of %d closely', (probability) => {
    const radius = tailRadius(kind, scale, probability);
    expect(above(radius)).toBeLessThanOrEqual(probability);
    expect(above(radius - (kind === 'laplace' ? 1 : 2))).toBeGreaterThan(probability);
  });
});

test('noise too large for a float64 is rounded only after the value is added', () => {
  // With the noise rounded first, an odd value would make every result here a tie, and so 0 mod 4.
  const draw = sampler('laplace', 1e16, new RandomStream(key(1)));
  const large = Array.from({ length: 2000 }, () => Math.abs(draw(1))).filter(
    (x) => x > 2 ** 53 && x < 2 ** 54,
  );
  expect(large.filter((x) => x % 4 === 2).length / large.length).toBeGreaterThan(0.15);
});
