import * as tf from '@tensorflow/tfjs';
import { LRUCache } from 'lru-cache';
import { add } from '../../compiler/graph/arithmetic';
import type { Node } from '../../compiler/graph/node';
import { Formula, type FormulaBuilder } from '../../tfjs/interpreter/formula';
import { PART_SIZE } from '../finishing';
import type { Filter } from './filter';

/** `scale` times the base noise z of `lag` steps ago. A given lag always scales the same z. */
export type Draw = (lag: number, scale: number) => tf.Tensor;

const formulas = new LRUCache<string, Formula<FilterStep>>({ max: 16 });

/** One step of a filter over `size` values. It leaves the buffers that it is given as they are. */
export class FilterStep {
  /** It determines all that `express` builds, which is the same at every step. */
  readonly signature: string;
  private fresh: tf.Tensor[] = [];
  private result?: tf.Tensor;
  private blank?: tf.Tensor;

  constructor(
    private readonly filter: Filter,
    private readonly step: number,
    readonly size: number,
    private readonly draw: Draw,
    private readonly buffers: readonly tf.Tensor[],
  ) {
    this.signature = `${filter.signature} over ${size}`;
  }

  /** The noise, within a larger formula. `select` finds that formula's step of this filter. */
  express<Step>(formula: FormulaBuilder<Step>, select: (step: Step) => FilterStep): Node {
    return this.build(formula, select).noise;
  }

  private build<Step>(
    formula: FormulaBuilder<Step>,
    select: (step: Step) => FilterStep,
  ): ReturnType<Filter['next']> {
    const { filter, size } = this;
    const lags = filter.gains.length;
    // A formula holds all its draws at once, so those that do not fit are added up beforehand.
    const early = Math.max(0, lags - Math.ceil(PART_SIZE / size));
    let drawn = formula.temporary(size, (step) => select(step).drawnUpTo(early));
    for (let lag = early + 1; lag < lags; lag++) {
      drawn = add(
        drawn,
        formula.temporary(size, (step) => select(step).drawnAt(lag)),
      );
    }
    const { noise, fresh } = filter.next(
      drawn,
      Array.from({ length: filter.bufferCount(Infinity) }, (_, i) =>
        formula.read(size, (step) => select(step).buffer(i)),
      ),
      filter.coefficients.map((_, i) =>
        formula.number((step) => select(step).filter.coefficients[i]),
      ),
    );
    fresh.forEach((node, i) =>
      formula.write(
        node,
        () => ({ shape: [size] }),
        (step, tensor) => (select(step).fresh[i] = tf.keep(tensor)),
      ),
    );
    return { noise, fresh };
  }

  /** The noise, from a program of its own. It lasts until `dispose`. */
  noise(): tf.Tensor {
    if (!this.result && this.fresh.length === 0) {
      let formula = formulas.get(this.signature);
      if (!formula)
        formulas.set(this.signature, (formula = new Formula((own) => this.buildOwn(own))));
      formula.run(this);
    }
    return this.result ?? this.fresh[0];
  }

  private buildOwn(formula: FormulaBuilder<FilterStep>): void {
    const { noise, fresh } = this.build(formula, (step) => step);
    if (noise === fresh[0]) return;
    formula.write(
      noise,
      ({ size }) => ({ shape: [size] }),
      (step, tensor) => (step.result = tf.keep(tensor)),
    );
  }

  /** The buffers of the next step, which the caller then owns. */
  nextBuffers(): tf.Tensor[] {
    const count = this.size > 0 ? this.filter.bufferCount(this.step + 1) : 0;
    // A stream whose noise was not needed, as SGD needs no second moments, must advance too.
    if (count > 0 && this.fresh.length === 0) this.noise();
    return [...this.fresh.splice(0), ...this.buffers].slice(0, count);
  }

  dispose(): void {
    for (const tensor of [this.result, this.blank, ...this.fresh]) tensor?.dispose();
  }

  /** What stands for a buffer or a draw from before the first step. */
  private zeros(): tf.Tensor {
    // Drawn, because tf.zeros would be made on the host and sent to a GPU.
    return (this.blank ??= tf.keep(this.draw(0, 0)));
  }

  private buffer(index: number): tf.Tensor {
    return this.buffers[index] ?? this.zeros();
  }

  private drawnAt(lag: number): tf.Tensor {
    return lag <= this.step ? this.draw(lag, this.filter.gains[lag]) : this.zeros().clone();
  }

  /** It frees each term at once, so that a long sum holds no more than a short one. */
  private drawnUpTo(last: number): tf.Tensor {
    let sum = this.drawnAt(0);
    for (let lag = 1; lag <= Math.min(last, this.step); lag++) {
      const terms = [sum, this.drawnAt(lag)];
      sum = tf.add(terms[0], terms[1]);
      tf.dispose(terms);
    }
    return sum;
  }
}
