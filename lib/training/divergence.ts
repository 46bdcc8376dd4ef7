// The guarantee covers the weights after every step, so a run may stop on what they hold.
import type * as tf from '@tensorflow/tfjs';
import { HushgradError, describe } from '../base/errors';
import { describeOptimizer, isKnownOptimizer } from '../mechanisms/optimizers';
import type { Report } from '../privacy/report/report';
import { nonFiniteSearch } from '../tfjs/non-finite';
import type { TrainableModel } from './models/model';
import type { Ranks } from './ranks/ranks';

/** A weight became NaN or infinite, and the run stopped. Its budget is spent. */
export class DivergenceError extends HushgradError {
  override readonly name = 'DivergenceError';
  readonly code = 'ERR_DIVERGED';
  /** What the run cost, with the `steps` that it took. Pass it to the next as `privacy.after`. */
  readonly report: Report;

  /** @internal */
  constructor(message: string, report: Report) {
    super(message);
    // Node prints the enumerable properties of an uncaught error, and these would bury the message.
    this.report = report;
    Object.defineProperty(this, 'report', { enumerable: false });
  }
}

interface Watched {
  readonly model: TrainableModel;
  readonly optimizer: tf.Optimizer;
  readonly ranks: Ranks;
  readonly steerable: boolean;
}

/** The data is never one: a record's gradient is clipped, or left out if it is not finite. */
function likelyCause({ model, optimizer, steerable }: Watched): string {
  const { name, config } = describeOptimizer(optimizer);
  const { learningRate } = config;
  const rate = typeof learningRate === 'number' ? ` of ${learningRate}` : '';
  const suspects = [
    !isKnownOptimizer(optimizer) && `the update rule of ${describe(optimizer.constructor.name)}`,
    model.penaltyGradients && 'a regulariser, whose gradient is not clipped',
    `too high a learning rate${rate}, momentum or weight decay in ${name}`,
    steerable && 'a change that onStep made',
  ];
  return suspects.filter(Boolean).join(', or ');
}

/** Gives a check of the weights after a step. Every rank must call it, and all throw or none does. */
export function divergenceCheck(run: Watched, report: Report): (step: number) => void {
  const { model, ranks } = run;
  const search = nonFiniteSearch(model.variables);
  return (step) => {
    const position = ranks.first(search());
    if (position === undefined) return;
    // The weights decided the stop, so the ε of the steps so far would not hold.
    const spent = { ...report, steps: step };
    delete spent.stoppedBy;
    throw new DivergenceError(
      `After step ${step} of ${report.plannedSteps}, the variable ${model.variables[position].name} ` +
        `holds NaN or infinity, so the run was stopped. The likely cause is ${likelyCause(run)}. ` +
        `It has spent ε = ${report.epsilon}, δ = ${report.delta}. Try other settings on public ` +
        "data with a new model, and give the next run this error's report as privacy.after.",
      spent,
    );
  };
}
