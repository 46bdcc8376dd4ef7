// From a position's logits to the next token.
import { ConfigurationError } from '../../base/errors';

function likeliest(logits: Float32Array): number {
  let best = 0;
  let isSound = true;
  for (let token = 0; token < logits.length; token++) {
    if (logits[token] > logits[best]) best = token;
    else if (Number.isNaN(logits[token])) isSound = false;
  }
  if (isSound && Number.isFinite(logits[best])) return best;
  throw new ConfigurationError(
    "The model's logits are not finite, so its weights are broken or its training diverged. Load or train it again.",
  );
}

/** Chooses tokens from a vocabulary of one size, in memory that it keeps. */
export class TokenSampler {
  private readonly weights: Float64Array;
  private readonly sorted: Float64Array;

  constructor(
    vocabulary: number,
    private readonly temperature: number,
    private readonly topP: number,
  ) {
    this.weights = new Float64Array(vocabulary);
    this.sorted = new Float64Array(vocabulary);
  }

  /** `uniform` is a draw from [0, 1). */
  choose(logits: Float32Array, uniform: number): number {
    const best = likeliest(logits);
    const { weights, temperature, topP } = this;
    if (temperature === 0) return best;
    let total = 0;
    for (let token = 0; token < weights.length; token++) {
      total += weights[token] = Math.exp((logits[token] - logits[best]) / temperature);
    }
    const nucleus = topP < 1 ? this.nucleus(total) : { least: 0, ties: Infinity, mass: total };
    let [left, ties] = [uniform * nucleus.mass, nucleus.ties];
    for (let token = 0; token < weights.length; token++) {
      const weight = weights[token];
      if (weight < nucleus.least || (weight === nucleus.least && ties-- <= 0)) continue;
      if ((left -= weight) < 0) return token;
    }
    // Only rounding leaves some over.
    return best;
  }

  /**
   * The fewest likeliest tokens that hold topP of the `total` (Holtzman et al. 2020): those heavier
   * than `least`, and the first `ties` of those as heavy.
   */
  private nucleus(total: number): { least: number; ties: number; mass: number } {
    const { weights, sorted, topP } = this;
    // Lighter tokens hold less than 1 - topP between them, so they need no sorting.
    const floor = Math.min(1, ((1 - topP) * total) / weights.length);
    let count = 0;
    for (let token = 0; token < weights.length; token++) {
      if (weights[token] >= floor) sorted[count++] = weights[token];
    }
    sorted.subarray(0, count).sort();
    let [least, ties, mass] = [Infinity, 0, 0];
    while (count > 0 && mass < topP * total) {
      ties = sorted[--count] === least ? ties + 1 : 1;
      least = sorted[count];
      mass += least;
    }
    return { least, ties, mass };
  }
}
