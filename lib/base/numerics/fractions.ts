// Exact sums of non-negative numbers, each of which stands for the decimal that it prints as.
// Quotients need these: 1/3 + 2/3 must come to 1, and no decimal of big.js holds a third.

export type Fraction = readonly [numerator: bigint, denominator: bigint];

/** Every number is a whole multiple of its inverse, so only a quotient can be rounded by it. */
const GRID = 10n ** 400n;
const LARGEST_DENOMINATOR = GRID ** 2n;

/** The decimal that `value` prints as, over the least power of ten. */
export function decimalOf(value: number): Fraction {
  const [mantissa, power] = value.toExponential().split('e');
  const digits = mantissa.replace('.', '');
  const exponent = Number(power) - digits.length + 1;
  const scale = 10n ** BigInt(Math.abs(exponent));
  return exponent < 0 ? [BigInt(digits), scale] : [BigInt(digits) * scale, 1n];
}

/** `count` × `value` / `divisor`. */
export function fractionOf(count: number, value: number, divisor = 1): Fraction {
  const [[a, b], [c, d]] = [decimalOf(value), decimalOf(divisor)];
  return [BigInt(count) * a * d, b * c];
}

function ceilingOnGrid([a, b]: Fraction): bigint {
  return (a * GRID + b - 1n) / b;
}

/** Dozens of unrelated divisors would make the denominator grow without end, so it then rounds up. */
function add([a, b]: Fraction, [c, d]: Fraction): Fraction {
  if (b % d === 0n) return [a + c * (b / d), b];
  const sum = [a * d + c * b, b * d] as const;
  return sum[1] > LARGEST_DENOMINATOR ? [ceilingOnGrid(sum), GRID] : sum;
}

function nextAbove(value: number): number {
  const bits = new BigUint64Array(Float64Array.of(value).buffer);
  bits[0]++;
  return new Float64Array(bits.buffer)[0];
}

/** The least number that prints as at least the sum. */
export function sumAbove(terms: readonly Fraction[]): number {
  const sum = terms.reduce(add, [0n, 1n]);
  const nearest = Number(`${ceilingOnGrid(sum)}e-400`);
  const [a, b] = decimalOf(nearest);
  return a * sum[1] >= sum[0] * b ? nearest : nextAbove(nearest);
}
