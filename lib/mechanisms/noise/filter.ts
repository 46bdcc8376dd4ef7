import * as tf from '@tensorflow/tfjs';
import type { Recurrence } from '../../privacy/strategies';

/** `scale` times the base noise z of `lag` steps ago. A given lag always scales the same z. */
export type Draw = (lag: number, scale: number) => tf.Tensor;

/** A strategy's recurrence with its coefficients rounded to float32, over one flat vector. */
export interface Filter {
  /** The number of model-sized buffers that are held when `step` begins. */
  bufferCount(step: number): number;
  /** The step's noise, and the next step's buffers. It leaves `buffers` as they are. */
  next(step: number, draw: Draw, buffers: tf.Tensor[]): { noise: tf.Tensor; buffers: tf.Tensor[] };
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

/** Frees both operands at once, so that a long sum holds no more than a short one. */
function addAndFree(sum: tf.Tensor, term: tf.Tensor): tf.Tensor {
  const total = tf.add(sum, term);
  sum.dispose();
  term.dispose();
  return total;
}

/** Banded C. The buffers are the latest outputs, newest first. */
function pastOutputs([lead, ...rest]: readonly number[]): Filter {
  const gain = Math.fround(1 / lead);
  const feedback = rest.map((tap) => Math.fround(-tap / lead));
  return {
    bufferCount: (step) => Math.min(step, feedback.length),
    next(_, draw, buffers) {
      const noise = buffers.reduce(
        (sum, past, j) => addAndFree(sum, tf.mul(past, feedback[j])),
        draw(0, gain),
      );
      return { noise, buffers: [noise, ...buffers].slice(0, feedback.length) };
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
    bufferCount: () => 0,
    next(step, draw) {
      let noise = draw(0, taps[0]);
      for (let lag = 1; lag <= Math.min(step, taps.length - 1); lag++) {
        noise = addAndFree(noise, draw(lag, taps[lag]));
      }
      return { noise, buffers: [] };
    },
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
    bufferCount: (step) => (step === 0 ? 0 : leaks.length),
    next(step, draw, buffers) {
      const noise = buffers.reduce(
        (sum, held, i) => addAndFree(sum, tf.mul(held, -weights[i])),
        draw(0, 1),
      );
      const advance = (leak: number, i: number): tf.Tensor =>
        step === 0
          ? noise.clone()
          : tf.tidy(() => tf.add(buffers[i], tf.sub(noise, tf.mul(buffers[i], leak))));
      return { noise, buffers: leaks.map(advance) };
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
