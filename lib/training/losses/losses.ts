import * as tf from '@tensorflow/tfjs';
import { checkChoice } from '../../base/errors';
import { crossEntropy } from '../../tfjs/fused';
import type { Criterion, LossFunction, Measure } from './criterion';
import { alike, classLabels, namesClass } from './labels';
import { fromFunction } from './loss-function';
import { jointMask, meanPerExample, padWith } from './positions';

export type { Link, LossFunction } from './criterion';

/**
 * The cross-entropies work on logits. A `LayersModel` may end in the matching softmax or sigmoid,
 * which the loss then sets aside.
 */
export type LossName =
  'softmaxCrossEntropy' | 'sigmoidCrossEntropy' | 'meanSquaredError' | 'meanAbsoluteError';

/** A built-in loss by its name, or a function of one example. */
export type Loss = LossName | LossFunction;

type Pairwise = (target: tf.Tensor, output: tf.Tensor) => tf.Tensor;

function overClasses(byNumber: Pairwise, byWeights: Pairwise): Measure {
  return ({ yTrue, yPred: logits, mask }) => {
    const labels = classLabels(yTrue, logits);
    const values = (labels.dtype === 'int32' ? byNumber : byWeights)(labels, logits);
    // With one position an example, one that has no label already measures zero.
    return meanPerExample(values, logits.rank === 2 ? mask : jointMask(mask, namesClass(labels)));
  };
}

/** A loss with a target for each entry of the output. An entry without a valid one is padding. */
function entrywise(
  rule: string,
  isValid: (target: tf.Tensor) => tf.Tensor,
  loss: Pairwise,
  accuracy?: Pairwise,
): Criterion {
  const valid: Measure = ({ yTrue, yPred }) => isValid(alike(yTrue, yPred)).toFloat();
  const averaged =
    (measure: Pairwise): Measure =>
    (operands) => {
      const { yTrue, yPred, mask } = operands;
      const counted = jointMask(mask, valid(operands))!;
      // A gradient of 0 × NaN would lose the whole example.
      return meanPerExample(measure(padWith(alike(yTrue, yPred), counted, 0), yPred), counted);
    };
  return {
    labels: { rule, valid },
    loss: averaged(loss),
    accuracy: accuracy && averaged(accuracy),
  };
}

const regression = (loss: Pairwise): Criterion => entrywise('a finite number', tf.isFinite, loss);

// The cross-entropies never form a probability, so a confidently wrong example keeps its gradient.
const NAMED: Record<LossName, Criterion> = {
  softmaxCrossEntropy: {
    link: 'softmax',
    takesVectors: true,
    labels: {
      rule:
        'a whole number from 0 to below the number of classes, or a row of class weights that ' +
        'are finite, not negative and not all 0',
      valid: ({ yTrue, yPred }) => namesClass(classLabels(yTrue, yPred)),
    },
    loss: overClasses(
      (labels, logits) => crossEntropy(logits, labels),
      (target, logits) => target.mul(tf.logSoftmax(logits)).sum(-1).neg(),
    ),
    accuracy: overClasses(
      (labels, logits) => labels.equal(logits.argMax(-1)).toFloat(),
      (target, logits) =>
        target.argMax(-1).equal(logits.argMax(-1)).logicalAnd(target.sum(-1).greater(0)).toFloat(),
    ),
  },
  sigmoidCrossEntropy: {
    link: 'sigmoid',
    ...entrywise(
      'a number from 0 to 1',
      (target) => target.greaterEqual(0).logicalAnd(target.lessEqual(1)),
      (target, logits) => logits.softplus().sub(logits.mul(target)),
      (target, logits) => target.greater(0.5).equal(logits.greater(0)).toFloat(),
    ),
  },
  meanSquaredError: regression((target, output) => output.sub(target).square()),
  meanAbsoluteError: regression((target, output) => output.sub(target).abs()),
};

export function toCriterion(loss: Loss): Criterion {
  if (typeof loss === 'function') return fromFunction(loss);
  return NAMED[checkChoice('loss, unless it is a function,', loss, Object.keys(NAMED)) as LossName];
}
