import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkFunction } from '../../base/errors';
import type { Paid } from '../stages/commit';

const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

/** Lends the caller, for one call of `onStep`, the weights that the run would end with now. */
export class WeightLoan {
  /** The run's own weights, while the model holds the lent ones. */
  private own?: tf.Tensor[];
  private borrowers = 0;
  private readonly pending: Promise<unknown>[] = [];
  private ended = false;

  constructor(private readonly run: Paid) {}

  lend<T>(use: () => T): T {
    checkFunction("withWeights's argument", use);
    if (this.ended) {
      throw new ConfigurationError(
        'withWeights was called after its onStep had ended, and the run has moved on. Call it ' +
          'within onStep, and return or await whatever leads to it.',
      );
    }
    this.borrow();
    let result: T;
    try {
      result = use();
    } catch (error) {
      this.giveBack();
      throw error;
    }
    if (!isThenable(result)) {
      this.giveBack();
      return result;
    }
    const settled = Promise.resolve(result).finally(() => this.giveBack());
    this.pending.push(settled.catch(() => {}));
    // A promise of the caller's own, so that a rejection which they ignore is still reported.
    return settled.then((value) => value) as T;
  }

  /** Waits for every borrower, awaited or not, since no step may begin from the lent weights. */
  async end(): Promise<void> {
    while (this.pending.length > 0) await this.pending.pop();
    this.ended = true;
  }

  private borrow(): void {
    if (this.borrowers === 0) {
      const { privateStep, shaped } = this.run;
      let result!: tf.Tensor[];
      privateStep.withResult(() => (result = this.hold()));
      this.own = this.hold();
      this.put(result);
      // A copy by setWeights is then known to come from this run.
      shaped();
    }
    this.borrowers++;
  }

  private giveBack(): void {
    if (--this.borrowers === 0) this.put(this.own!);
  }

  /** Clones share their values. They are kept, as the caller may be within a tf.tidy. */
  private hold(): tf.Tensor[] {
    return this.run.model.variables.map((variable) => tf.keep(variable.clone()));
  }

  private put(values: tf.Tensor[]): void {
    this.run.model.variables.forEach((variable, position) => variable.assign(values[position]));
    for (const value of values) value.dispose();
  }
}
