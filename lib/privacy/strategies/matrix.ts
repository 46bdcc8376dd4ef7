/**
 * A resolved strategy: the lower-triangular matrix C of a run, as plain data. Step t adds the noise
 * outputScales[t] · e_t, where e follows the recurrence and z_t is fresh standard normal noise.
 * Terms with a negative index are zero.
 */
export interface ResolvedStrategy {
  /** The recipe that it came from. A label only: privacy is computed from the other fields. */
  readonly name: StrategyName;
  /** The length of the run, which is the order of C. */
  readonly steps: number;
  /** How each step's noise follows from the earlier ones. */
  readonly recurrence: Recurrence;
  /** Whether every column of C is scaled to norm 1. Only ever true with `pastInputs`. */
  readonly normalized: boolean;
}

export const strategyNames = ['identity', 'bandMf', 'blt', 'lambdaCgd', 'bisr', 'bsr'] as const;
export type StrategyName = (typeof strategyNames)[number];

/** How C⁻¹ is applied step by step: from past noise, from past draws, or from decaying buffers. */
export type Recurrence =
  /** e_t = (z_t − Σ_(j≥1) taps[j]·e_(t−j)) / taps[0]. C is banded. The identity is `taps: [1]`. */
  | { readonly form: 'pastOutputs'; readonly taps: readonly number[] }
  /** e_t = Σ_(j≥0) taps[j]·z_(t−j). C⁻¹ is banded, so past z can be redrawn instead of stored. */
  | { readonly form: 'pastInputs'; readonly taps: readonly number[] }
  /** e_t = z_t − Σ_i weights[i]·u_i, then u_i ← decays[i]·u_i + e_t. The u_i start at zero. */
  | {
      readonly form: 'buffers';
      readonly decays: readonly number[];
      readonly weights: readonly number[];
    };

/** Geometric tails are cut here: far below any rounding margin, and above the slow subnormals. */
const NEGLIGIBLE = 1e-150;

function flush(value: number): number {
  return Math.abs(value) < NEGLIGIBLE ? 0 : value;
}

function padded(taps: readonly number[], steps: number): Float64Array {
  const series = new Float64Array(steps);
  series.set(taps.slice(0, steps));
  return series;
}

/** The power series 1 / taps(x). */
function reciprocal(taps: readonly number[], steps: number): Float64Array {
  const series = new Float64Array(steps);
  for (let t = 0; t < steps; t++) {
    let sum = t === 0 ? 1 : 0;
    for (let j = Math.min(t, taps.length - 1); j > 0; j--) sum -= taps[j] * series[t - j];
    series[t] = flush(sum / taps[0]);
  }
  return series;
}

/** The impulse response of a BLT, or of its inverse. */
function bufferResponse(
  { decays, weights }: Recurrence & { form: 'buffers' },
  steps: number,
  inverse: boolean,
): Float64Array {
  const series = new Float64Array(steps);
  const buffers = new Float64Array(decays.length).fill(1);
  series[0] = 1;
  for (let t = 1; t < steps; t++) {
    let sum = 0;
    for (let i = 0; i < buffers.length; i++) sum += weights[i] * buffers[i];
    series[t] = inverse ? -sum : sum;
    const feedback = inverse ? -sum : 0;
    for (let i = 0; i < buffers.length; i++) buffers[i] = flush(decays[i] * buffers[i] + feedback);
  }
  return series;
}

/** The first column of C before column normalisation. */
export function toeplitzColumn({ recurrence, steps }: ResolvedStrategy): Float64Array {
  if (recurrence.form === 'buffers') return bufferResponse(recurrence, steps, false);
  return (recurrence.form === 'pastOutputs' ? padded : reciprocal)(recurrence.taps, steps);
}

/** The first column of C⁻¹ before column normalisation: the recurrence's response to an impulse. */
export function inverseColumn({ recurrence, steps }: ResolvedStrategy): Float64Array {
  if (recurrence.form === 'buffers') return bufferResponse(recurrence, steps, true);
  return (recurrence.form === 'pastInputs' ? padded : reciprocal)(recurrence.taps, steps);
}

/** Entry t is the norm of the first t + 1 entries of `series`. */
export function prefixNorms(series: Float64Array): Float64Array {
  let sum = 0;
  return series.map((value) => Math.sqrt((sum += value * value)));
}

/**
 * What each step's noise is multiplied by: the norm that its column of C was divided by, or 1.
 * It applies to the output alone, never to what the recurrence keeps.
 */
export function outputScales(strategy: ResolvedStrategy): Float64Array {
  if (!strategy.normalized) return new Float64Array(strategy.steps).fill(1);
  return prefixNorms(toeplitzColumn(strategy)).reverse();
}

/** The standard deviation of each step's noise for unit z, output scales included. */
export function inverseRowNorms(strategy: ResolvedStrategy): Float64Array {
  const scales = outputScales(strategy);
  return prefixNorms(inverseColumn(strategy)).map((norm, t) => norm * scales[t]);
}

/** How many model-sized buffers the noise holds between steps, when past inputs are redrawn. */
export function bufferCount({ recurrence }: ResolvedStrategy): number {
  if (recurrence.form === 'buffers') return recurrence.decays.length;
  return recurrence.form === 'pastOutputs' ? recurrence.taps.length - 1 : 0;
}

/** The number of bands of C, or undefined where C is not banded. */
export function bandCount({ recurrence }: ResolvedStrategy): number | undefined {
  return recurrence.form === 'pastOutputs' ? recurrence.taps.length : undefined;
}
