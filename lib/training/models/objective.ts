import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkNumber, describe } from '../../base/errors';
import { type RowFunction, compileRows } from '../../tfjs/mapped';
import { type Layout, maskOf } from '../data/table';
import { type Criterion, type Link, type Loss, covers, toCriterion } from './losses';
import type { TrainableModel } from './model';

/** One value for each example of a batch. */
export interface Scores {
  readonly loss: tf.Tensor;
  /** The mean over the outputs that have a cross-entropy loss, if any has. */
  readonly accuracy?: tf.Tensor;
}

/** What one output adds to the loss, and what that came from. */
export interface OutputLoss {
  readonly output: number;
  readonly loss: tf.Tensor;
  readonly link?: Link;
  readonly yTrue: tf.Tensor;
  readonly yPred: tf.Tensor;
}

interface Term {
  readonly criterion: Criterion;
  readonly operands: [yTrue: tf.Tensor, yPred: tf.Tensor, mask?: tf.Tensor];
}

const total = (terms: tf.Tensor[]): tf.Tensor => terms.reduce((sum, term) => sum.add(term));

/** `mask` where `real` is 1. The shape of `real` starts that of `mask`, if they have the same positions. */
function within(real: tf.Tensor, mask?: tf.Tensor): tf.Tensor {
  if (!mask) return real;
  const rank = Math.max(real.rank, mask.rank);
  const widened = (x: tf.Tensor): tf.Tensor =>
    x.reshape(Array.from({ length: rank }, (_, axis) => x.shape[axis] ?? 1));
  return widened(real).mul(widened(mask));
}

function checkLossWeights(weights: unknown): number[] {
  if (!Array.isArray(weights)) {
    throw new ConfigurationError(
      `lossWeights must be a list with a number for each output, got ${describe(weights)}.`,
    );
  }
  const checked = Array.from(weights, (weight, output) =>
    checkNumber(`lossWeights[${output}]`, weight, { min: 0, max: 3e38 }),
  );
  if (checked.some((weight) => Math.fround(weight) > 0)) return checked;
  throw new ConfigurationError(
    `lossWeights is ${describe(weights)}, so the run would learn nothing. Give an output a weight above 0.`,
  );
}

/** A model joined to its losses, one for each output, which are weighted and summed. */
export class Objective {
  /** Whether any loss is a function of the user's. */
  readonly hasOwnLoss: boolean;
  readonly lossWeights?: readonly number[];
  private readonly criteria: Criterion[];
  private readonly shared: boolean;
  private readonly compiled = new WeakMap<Layout, RowFunction>();

  constructor(
    private readonly model: TrainableModel,
    loss: Loss | readonly Loss[],
    lossWeights?: readonly number[],
  ) {
    if (lossWeights !== undefined) this.lossWeights = checkLossWeights(lossWeights);
    this.hasOwnLoss = [loss].flat().some((each) => typeof each === 'function');
    this.shared = !Array.isArray(loss);
    this.criteria = [loss].flat().map(toCriterion);
    if (model.outputs) this.checkCount(model.outputs.length);
  }

  /** The training loss of one example, whose columns each have a leading axis of 1. */
  exampleLoss(layout: Layout, columns: tf.Tensor[]): tf.Scalar {
    return this.lossOf(this.terms(layout, columns, true)).reshape([]);
  }

  /** The same, output by output. */
  exampleTerms(layout: Layout, columns: tf.Tensor[]): OutputLoss[] {
    return this.byOutput(this.terms(layout, columns, true));
  }

  /** Scores a batch in inference mode. */
  scores(layout: Layout, columns: tf.Tensor[]): Scores {
    const terms = this.terms(layout, columns, false);
    const hits = terms.flatMap(
      ({ criterion, operands }) => criterion.accuracy?.(...operands) ?? [],
    );
    return {
      loss: this.lossOf(terms),
      accuracy: hits.length > 0 ? total(hits).div(hits.length) : undefined,
    };
  }

  /** As `scores`, through a trace that is kept for `layout`, unless inference cannot be traced. */
  compiledScores(layout: Layout, columns: tf.Tensor[]): Scores {
    let score = this.compiled.get(layout);
    if (!score) {
      const eager: RowFunction = (rows) => {
        const { loss, accuracy } = this.scores(layout, rows);
        return accuracy ? [loss, accuracy] : [loss];
      };
      this.compiled.set(layout, (score = compileRows(eager, eager)));
    }
    const [loss, accuracy] = score(columns);
    return { loss, accuracy };
  }

  /** An output of weight 0 is left out, since a product with 0 would keep its NaN. */
  private byOutput(terms: Term[]): OutputLoss[] {
    return terms.flatMap(({ criterion, operands }, output) => {
      const weight = this.lossWeights?.[output] ?? 1;
      if (weight === 0) return [];
      const own = criterion.loss(...operands);
      const [yTrue, yPred] = operands;
      const loss = weight === 1 ? own : own.mul(weight);
      return { output, loss, link: criterion.link, yTrue, yPred };
    });
  }

  private lossOf(terms: Term[]): tf.Tensor {
    return total(this.byOutput(terms).map(({ loss }) => loss));
  }

  private checkCount(outputs: number): void {
    if (this.lossWeights && this.lossWeights.length !== outputs) {
      throw new ConfigurationError(
        `lossWeights lists ${this.lossWeights.length} weight(s), but the model has ${outputs} ` +
          'output(s). To weigh classes, use classWeight.',
      );
    }
    if (!this.shared && this.criteria.length !== outputs) {
      throw new ConfigurationError(
        `loss lists ${this.criteria.length} losses, but the model has ${outputs} output(s).`,
      );
    }
  }

  private terms(layout: Layout, columns: tf.Tensor[], training: boolean): Term[] {
    const { inputs, targets, marks = [] } = layout;
    const criterionOf = (output: number): Criterion => this.criteria[this.shared ? 0 : output];
    const { outputs, masks, unmasked } = this.model.predict(
      columns.slice(0, inputs),
      (output) => criterionOf(output).link,
      training,
    );
    this.checkCount(outputs.length);
    if (outputs.length !== targets) {
      throw new ConfigurationError(
        `y has ${targets} column(s), but the model has ${outputs.length} output(s).`,
      );
    }
    const maskColumn = maskOf(layout, columns);
    const given = maskColumn?.notEqual(0).toFloat();
    // A softmax's last axis holds classes, which are not positions.
    const fits = (mask: tf.Tensor | undefined, output: number): boolean =>
      mask !== undefined &&
      covers(mask, outputs[output]) &&
      (criterionOf(output).link !== 'softmax' || mask.rank < outputs[output].rank);
    if (given && !outputs.some((_, output) => fits(given, output))) {
      throw new ConfigurationError(
        `The mask has shape [${given.shape.slice(1)}] for each row, which is not the positions ` +
          `of any output: ${outputs.map(({ shape }) => `[${shape.slice(1)}]`).join(', ')}.`,
      );
    }
    return outputs.map((yPred, output) => {
      const mask = [given, masks[output]].find((each) => fits(each, output));
      const mark = marks[output];
      const isMarked = mark !== undefined || (fits(given, output) && given!.rank > 1);
      if (unmasked?.[output] && !isMarked) throw unmasked[output];
      const real = mark === undefined ? undefined : columns.at(mark);
      if (real && !fits(real, output)) {
        throw new ConfigurationError(
          'Targets can be padded only along the positions of an output.',
        );
      }
      return {
        criterion: criterionOf(output),
        operands: [columns[inputs + output], yPred, real ? within(real, mask) : mask],
      };
    });
  }
}
