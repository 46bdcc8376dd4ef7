// Exact samplers, after Canonne, Kamath and Steinke (2020). Between the random words and the result
// there is only integer arithmetic, so the distribution is the one that the accountant prices.
import { normalQuantile } from '../numerics/distributions';
import { decimalOf } from '../numerics/fractions';
import type { RandomStream } from './stream';

export type NoiseKind = 'laplace' | 'gaussian';

/** Covers the rounding of a tail bound, outwards. */
const MARGIN = 1 + 1e-9;

/** Uniform on [0, bound). */
function below(random: RandomStream, bound: bigint): bigint {
  if (bound <= 0x1_0000_0000n) return BigInt(random.below(Number(bound)));
  for (;;) {
    let [value, range] = [0n, 1n];
    for (; range < bound; range <<= 32n) value = (value << 32n) | BigInt(random.word());
    // The last, incomplete run of `bound` values would favour small ones.
    if (value < range - (range % bound)) return value % bound;
  }
}

/** True with probability e^(−n/d), for n ≤ d: the terms of the series decide by their parity. */
function coinUpToOne(random: RandomStream, n: bigint, d: bigint): boolean {
  let k = 1n;
  while (below(random, d * k) < n) k++;
  return k % 2n === 1n;
}

/** True with probability e^(−n/d). */
function coin(random: RandomStream, n: bigint, d: bigint): boolean {
  for (; n > d; n -= d) if (!coinUpToOne(random, 1n, 1n)) return false;
  return coinUpToOne(random, n, d);
}

/** P(x) ∝ e^(−|x|·d/n). */
function laplace(random: RandomStream, n: bigint, d: bigint): bigint {
  for (;;) {
    // A geometric variable of scale n, drawn as its remainder and its quotient by n.
    const remainder = below(random, n);
    if (!coinUpToOne(random, remainder, n)) continue;
    let quotient = 0n;
    while (coinUpToOne(random, 1n, 1n)) quotient++;
    const magnitude = (remainder + n * quotient) / d;
    if (random.word() & 1) return magnitude;
    // Zero has only one sign.
    if (magnitude > 0n) return -magnitude;
  }
}

/** P(x) ∝ e^(−x²/2σ²) for σ = n/d, by rejection from a Laplace of scale t = ⌊σ⌋ + 1. */
function gaussian(random: RandomStream, n: bigint, d: bigint): bigint {
  const t = n / d + 1n;
  for (;;) {
    const x = laplace(random, t, 1n);
    // The exponent (|x| − σ²/t)² / 2σ², over a common denominator.
    const gap = (x < 0n ? -x : x) * t * d * d - n * n;
    if (coin(random, gap * gap, 2n * (n * d * t) ** 2n)) return x;
  }
}

/**
 * Adds integer noise whose scale, or σ, is the decimal that `scale` prints as. The sum is exact and is
 * rounded once: noise past 2⁵³ that was rounded first would let the true value's last bits show.
 */
export function sampler(
  kind: NoiseKind,
  scale: number,
  random: RandomStream,
): (value?: number) => number {
  const [n, d] = decimalOf(scale);
  const draw = kind === 'laplace' ? laplace : gaussian;
  return (value = 0) => Number(BigInt(value) + draw(random, n, d));
}

/** A whole r ≥ 0 with P(noise > r) ≤ `probability`. */
export function tailRadius(kind: NoiseKind, scale: number, probability: number): number {
  // Laplace: P(X > r) = e^(−(r + 1)/s) / (1 + e^(−1/s)). Gaussian: the sum over x > r is below the
  // integral from r, and the normaliser is above σ√(2π), so P(X > r) ≤ P(N(0, σ²) > r).
  const radius =
    kind === 'laplace'
      ? -scale * (Math.log(probability) + Math.log1p(Math.exp(-1 / scale))) * MARGIN - 1
      : -scale * normalQuantile(probability) * MARGIN;
  return Math.max(0, Math.ceil(radius));
}
