import { add, mul, sub } from '../../compiler/graph/arithmetic';
import type { Node } from '../../compiler/graph/node';
import type { Recurrence } from '../../privacy/strategies';

/** A strategy's recurrence with its coefficients rounded to float32, over one flat vector. */
export interface Filter {
  /** It determines all that `next` builds. */
  readonly signature: string;
  /** What the base noise z of this step is multiplied by, then that of the step before, and so on. */
  readonly gains: readonly number[];
  /** The numbers that `next` is given. */
  readonly coefficients: readonly number[];
  /** The number of model-sized buffers that are held when `step` begins. */
  bufferCount(step: number): number;
  /**
   * The step's noise, from the sum of z times the gains. It is given every buffer, with zeros for
   * those that are not yet held. The next step's buffers are `fresh`, followed by this one's.
   */
  next(drawn: Node, buffers: Node[], coefficients: Node[]): { noise: Node; fresh: Node[] };
  /** The base noise that `next` would turn into `noise`, in float64: the rounded C times it. */
  invert(noise: Float64Array): Float64Array;
}

export function filterOf(recurrence: Recurrence): Filter {
  if (recurrence.form === 'buffers') return buffered(recurrence.decays, recurrence.weights);
  return (recurrence.form === 'pastOutputs' ? pastOutputs : pastInputs)(recurrence.taps);
}

/**
 * What the noise must be multiplied by to make up for rounding the coefficients. The rounded matrix
 * C′ has ‖C′x‖ ≤ ‖C′C⁻¹‖·‖Cx‖, and the norm of the Toeplitz matrix C′C⁻¹ is at most the sum of its
 * first column's magnitudes. With that factor, our noise is the priced noise plus independent noise.
 */
export function roundingFactor(filter: Filter, inverseColumn: Float64Array): number {
  const norm = filter.invert(inverseColumn).reduce((sum, value) => sum + Math.abs(value), 0);
  return Math.max(1, norm);
}

function withFeedback(drawn: Node, buffers: Node[], coefficients: Node[]): Node {
  return buffers.reduce((sum, buffer, i) => add(sum, mul(buffer, coefficients[i])), drawn);
}

/** Banded C. The buffers are the latest outputs, newest first. */
function pastOutputs([lead, ...rest]: readonly number[]): Filter {
  const gain = Math.fround(1 / lead);
  const feedback = rest.map((tap) => Math.fround(-tap / lead));
  return {
    signature: `past outputs ${feedback.length}`,
    gains: [gain],
    coefficients: feedback,
    bufferCount: (step) => Math.min(step, feedback.length),
    next(drawn, buffers, coefficients) {
      const noise = withFeedback(drawn, buffers, coefficients);
      return { noise, fresh: buffers.length > 0 ? [noise] : [] };
    },
    invert: (noise) =>
      noise.map((value, t) => {
        for (let j = Math.min(t, feedback.length); j > 0; j--)
          value -= feedback[j - 1] * noise[t - j];
        return value / gain;
      }),
  };
}

/** Banded C⁻¹. Past inputs are drawn again from their keys, so nothing is held. */
function pastInputs(exactTaps: readonly number[]): Filter {
  const taps = exactTaps.map(Math.fround);
  return {
    signature: `past inputs ${taps.length}`,
    gains: taps,
    coefficients: [],
    bufferCount: () => 0,
    next: (drawn) => ({ noise: drawn, fresh: [] }),
    invert(noise) {
      const inputs = new Float64Array(noise.length);
      noise.forEach((value, t) => {
        for (let j = Math.min(t, taps.length - 1); j > 0; j--) value -= taps[j] * inputs[t - j];
        inputs[t] = value / taps[0];
      });
      return inputs;
    },
  };
}

/**
 * A BLT. A decay θ can be too near 1 for float32, so θ·u + e is computed as u + (e − (1 − θ)·u):
 * 1 − θ keeps its relative precision, and e carries the small term through the last rounding.
 */
function buffered(decays: readonly number[], exactWeights: readonly number[]): Filter {
  const leaks = decays.map((decay) => Math.fround(1 - decay));
  const weights = exactWeights.map(Math.fround);
  return {
    signature: `buffers ${leaks.length}`,
    gains: [1],
    coefficients: [...weights.map((weight) => -weight), ...leaks],
    bufferCount: (step) => (step === 0 ? 0 : leaks.length),
    next(drawn, buffers, coefficients) {
      const noise = withFeedback(drawn, buffers, coefficients);
      const advance = (buffer: Node, i: number): Node =>
        add(buffer, sub(noise, mul(buffer, coefficients[buffers.length + i])));
      return { noise, fresh: buffers.map(advance) };
    },
    invert(noise) {
      const held = new Float64Array(leaks.length);
      return noise.map((value) => {
        let input = value;
        for (let i = 0; i < held.length; i++) {
          input += weights[i] * held[i];
          held[i] += value - leaks[i] * held[i];
        }
        return input;
      });
    },
  };
}
