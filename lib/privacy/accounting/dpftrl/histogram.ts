import { AccountingError } from '../../../base/errors';

// Bound once: in a vm context, such as jest's, looking up a global costs more than a sample does.
const { abs, ceil, exp, max } = Math;
const { isFinite } = Number;

/** Covers the rounding in a sampled loss, relative to 1 + |loss|. */
const LOSS_MARGIN = 1e-9;

/**
 * The weights of sampled losses, each rounded up to a grid. Its size is fixed, whatever the number
 * of samples: the step doubles whenever a loss would not fit.
 */
export class LossHistogram {
  /** Entry i is at the loss (i − reach)·step. */
  private weights: Float64Array;

  /** Losses below `floor`, which is at most 0, are raised to it. */
  constructor(
    public step: number,
    private readonly reach: number,
    private readonly floor: number,
  ) {
    this.weights = new Float64Array(2 * reach + 1);
  }

  /** Without `logWeights`, every sample weighs 1. */
  add(losses: Float64Array, logWeights?: Float64Array): void {
    for (let i = 0; i < losses.length; i++) {
      const loss = losses[i];
      if (!isFinite(loss) || (logWeights && !isFinite(logWeights[i]))) {
        throw new AccountingError('A sampled privacy loss is not finite, so there is no bound.');
      }
      const raised = max(this.floor, loss + LOSS_MARGIN * (1 + abs(loss)));
      while (abs(raised) >= this.reach * this.step) this.coarsen();
      this.weights[this.reach + ceil(raised / this.step)] += logWeights ? exp(logWeights[i]) : 1;
    }
  }

  private coarsen(): void {
    const { reach, weights: fine } = this;
    this.weights = new Float64Array(fine.length);
    this.step *= 2;
    for (let i = 0; i < fine.length; i++) {
      if (fine[i] > 0) this.weights[reach + ceil((i - reach) / 2)] += fine[i];
    }
  }

  /** The part that holds samples; `weights[i]` is at the loss (offset + i)·step. */
  occupied(): { offset: number; weights: Float64Array } {
    const first = this.weights.findIndex((weight) => weight > 0);
    const last = this.weights.findLastIndex((weight) => weight > 0);
    return { offset: first - this.reach, weights: this.weights.subarray(first, last + 1) };
  }

  /** Entry j is the sum of weight·(1 − e^(ε − loss))₊ at ε = j·step. The last is 0. */
  hockeySticks(): Float64Array {
    const sums = new Float64Array(this.reach + 1);
    const [kept, gained] = [exp(-this.step), -Math.expm1(-this.step)];
    let above = 0;
    for (let j = this.reach - 1; j >= 0; j--) {
      above += this.weights[this.reach + j + 1];
      sums[j] = kept * sums[j + 1] + gained * above;
    }
    return sums;
  }
}
