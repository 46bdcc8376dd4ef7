// What this attack achieved on this run. None of it is a bound.
import { type Key, RandomStream, purposeKey } from '../../base/random';
import { normalCdf, normalQuantile } from '../../base/numerics/distributions';

/** A confidence interval. */
export interface Interval {
  /** The lower end. */
  readonly low: number;
  /** The upper end. */
  readonly high: number;
}

/**
 * The ROC curve, with no convex hull, which would flatter the attack. Point k counts the scores of
 * each side that are at or above the k-th highest distinct score; point 0 is the origin.
 */
export class Roc {
  readonly ins: Int32Array;
  readonly outs: Int32Array;

  constructor(inScores: Float64Array, outScores: Float64Array) {
    const [a, b] = [inScores.toSorted().reverse(), outScores.toSorted().reverse()];
    const [ins, outs] = [[0], [0]];
    for (let i = 0, j = 0; i < a.length || j < b.length;) {
      const score = Math.max(a[i] ?? -Infinity, b[j] ?? -Infinity);
      while (a[i] === score) i++;
      while (b[j] === score) j++;
      ins.push(i);
      outs.push(j);
    }
    this.ins = Int32Array.from(ins);
    this.outs = Int32Array.from(outs);
  }

  auc(): number {
    const { ins, outs } = this;
    let twice = 0;
    for (let k = 1; k < ins.length; k++) twice += (outs[k] - outs[k - 1]) * (ins[k] + ins[k - 1]);
    return twice / (2 * ins.at(-1)! * outs.at(-1)!);
  }

  /** 1 − TPR at FPR = `alpha`: linear between points, and the top of a vertical segment. */
  betaAt(alpha: number): number {
    const { ins, outs } = this;
    const [inCount, outCount] = [ins.at(-1)!, outs.at(-1)!];
    // Rates are compared, not counts: alpha × outCount can round to just below a whole number.
    const k = outs.findLastIndex((count) => count / outCount <= alpha);
    if (k === outs.length - 1) return 0;
    const along = Math.max(0, alpha * outCount - outs[k]) / (outs[k + 1] - outs[k]);
    return 1 - (ins[k] + along * (ins[k + 1] - ins[k])) / inCount;
  }

  /** The bias-corrected bootstrap interval of the AUC. Each side is resampled at its own size. */
  aucInterval(significance: number, resamples: number, key: Key): Interval {
    const auc = this.auc();
    const replicates = this.resample(resamples, new RandomStream(purposeKey(key, 'bootstrap')));
    const below = replicates.reduce((sum, value) => sum + (1 + Math.sign(auc - value)) / 2, 0);
    const bias = normalQuantile((below + 1) / (resamples + 2));
    const quantile = (z: number): number => {
      const position = normalCdf(2 * bias + z) * (resamples - 1);
      const [left, right] = [Math.floor(position), Math.ceil(position)];
      return replicates[left] + (position - left) * (replicates[right] - replicates[left]);
    };
    const z = normalQuantile(significance / 2);
    return { low: quantile(z), high: quantile(-z) };
  }

  /** AUCs of resamples, in ascending order. Only counts are redrawn, so nothing is sorted again. */
  private resample(resamples: number, random: RandomStream): Float64Array {
    const { ins, outs } = this;
    const [inCount, outCount] = [ins.at(-1)!, outs.at(-1)!];
    // For each "out" score, how many "in" scores are above it, and how many at or above it.
    const [above, atOrAbove] = [new Int32Array(outCount), new Int32Array(outCount)];
    for (let k = 1; k < ins.length; k++) {
      above.fill(ins[k - 1], outs[k - 1], outs[k]);
      atOrAbove.fill(ins[k], outs[k - 1], outs[k]);
    }
    const draw = (counts: Int32Array): void => {
      const scale = counts.length / 2 ** 32;
      counts.fill(0);
      for (let i = 0; i < counts.length; i++) counts[(random.word() * scale) | 0]++;
    };
    const [drawnIns, drawnOuts] = [new Int32Array(inCount + 1), new Int32Array(outCount)];
    const aucs = new Float64Array(resamples).map(() => {
      draw(drawnIns.subarray(1));
      draw(drawnOuts);
      for (let i = 1; i <= inCount; i++) drawnIns[i] += drawnIns[i - 1];
      let twice = 0;
      for (let j = 0; j < outCount; j++) {
        twice += drawnOuts[j] * (drawnIns[above[j]] + drawnIns[atOrAbove[j]]);
      }
      return twice / (2 * inCount * outCount);
    });
    return aucs.sort();
  }
}
