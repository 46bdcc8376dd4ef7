import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkChoice } from '../../base/errors';
import { crossEntropy } from '../../tfjs/fused';

/**
 * The loss of one example: each argument has a leading axis of 1. A result that is not a scalar is
 * averaged, over the real positions if there is a mask.
 */
export type LossFunction = (yTrue: tf.Tensor, yPred: tf.Tensor, mask?: tf.Tensor) => tf.Tensor;

/**
 * The cross-entropies work on logits. A `LayersModel` may end in the matching softmax or sigmoid,
 * which the loss then sets aside.
 */
export type LossName =
  'softmaxCrossEntropy' | 'sigmoidCrossEntropy' | 'meanSquaredError' | 'meanAbsoluteError';

/** A built-in loss by its name, or a function of one example. */
export type Loss = LossName | LossFunction;

/** The activation that a loss applies itself, so that it needs the model's logits. */
export type Link = 'softmax' | 'sigmoid';

/** One value for each example of a batch. */
type Measure = (yTrue: tf.Tensor, yPred: tf.Tensor, mask?: tf.Tensor) => tf.Tensor;

export interface Criterion {
  readonly link?: Link;
  readonly loss: Measure;
  readonly accuracy?: Measure;
}

const spell = (tensor: tf.Tensor): string => `[${['rows', ...tensor.shape.slice(1)].join(', ')}]`;

function sameButForOnes(a: number[], b: number[]): boolean {
  const squeeze = (shape: number[]): string => shape.filter((size) => size !== 1).join();
  return squeeze(a) === squeeze(b);
}

/** Whether `mask` has one entry for each position of `values`: its shape starts theirs. */
export function covers(mask: tf.Tensor, values: tf.Tensor): boolean {
  return mask.shape.every((size, axis) => size === values.shape[axis]);
}

/** Each example's mean over its own real positions. One with none gives zero. */
function meanPerExample(values: tf.Tensor, masks: (tf.Tensor | undefined)[]): tf.Tensor {
  const axes = values.shape.map((_, axis) => axis).slice(1);
  const weights = masks
    .filter((mask): mask is tf.Tensor => mask !== undefined && covers(mask, values))
    .map((mask) => mask.reshape(values.shape.map((_, axis) => mask.shape[axis] ?? 1)));
  if (weights.length === 0) return axes.length === 0 ? values : values.mean(axes);
  const real = weights.reduce((all, mask) => all.mul(mask), tf.ones(values.shape));
  return values.mul(real).sum(axes).div(real.sum(axes).maximum(1));
}

function alike(yTrue: tf.Tensor, yPred: tf.Tensor): tf.Tensor {
  if (!sameButForOnes(yTrue.shape, yPred.shape)) {
    throw new ConfigurationError(
      `The targets have shape ${spell(yTrue)}, but the model's output has shape ${spell(yPred)}.`,
    );
  }
  const shaped = yTrue.rank === yPred.rank ? yTrue : yTrue.reshape(yPred.shape);
  return shaped.dtype === 'float32' ? shaped : shaped.toFloat();
}

/** Labels as rows of class weights, or as int32 class numbers with -1 for any that names no class. */
function classLabels(labels: tf.Tensor, logits: tf.Tensor): tf.Tensor {
  const positions = logits.shape.slice(0, -1);
  const classes = logits.shape[logits.rank - 1];
  if (logits.rank < 2 || classes < 2) {
    throw new ConfigurationError(
      "softmaxCrossEntropy needs at least two classes, but the model's output has shape " +
        `${spell(logits)}. For a single logit use sigmoidCrossEntropy.`,
    );
  }
  if (sameButForOnes(labels.shape, logits.shape)) return alike(labels, logits);
  if (!sameButForOnes(labels.shape, positions)) {
    throw new ConfigurationError(
      `The labels have shape ${spell(labels)}, but the model's output has shape ` +
        `${spell(logits)}. Give one-hot labels of that shape, or integers without its last axis.`,
    );
  }
  const numbers = labels.reshape(positions).toFloat();
  const named = numbers.equal(numbers.floor().clipByValue(0, classes - 1));
  return tf.where(named, numbers, -1).toInt();
}

type OfClasses = (labels: tf.Tensor, logits: tf.Tensor) => tf.Tensor;

function overClasses(byNumber: OfClasses, byWeights: OfClasses): Measure {
  return (yTrue, logits, mask) => {
    const labels = classLabels(yTrue, logits);
    const numbered = labels.dtype === 'int32';
    const values = (numbered ? byNumber : byWeights)(labels, logits);
    // With one position an example, one that has no label already measures zero.
    if (logits.rank === 2) return meanPerExample(values, [mask]);
    const labelled = numbered ? labels.greaterEqual(0) : labels.sum(-1).greater(0);
    return meanPerExample(values, [mask, labelled.toFloat()]);
  };
}

function entrywise(measure: (target: tf.Tensor, output: tf.Tensor) => tf.Tensor): Measure {
  return (yTrue, yPred, mask) => meanPerExample(measure(alike(yTrue, yPred), yPred), [mask]);
}

// The cross-entropies never form a probability, so a confidently wrong example keeps its gradient.
const NAMED: Record<LossName, Criterion> = {
  softmaxCrossEntropy: {
    link: 'softmax',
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
    loss: entrywise((target, logits) => logits.softplus().sub(logits.mul(target))),
    accuracy: entrywise((target, logits) => target.greater(0.5).equal(logits.greater(0)).toFloat()),
  },
  meanSquaredError: { loss: entrywise((target, output) => output.sub(target).square()) },
  meanAbsoluteError: { loss: entrywise((target, output) => output.sub(target).abs()) },
};

function custom(loss: LossFunction): Criterion {
  const ofOne: Measure = (yTrue, yPred, mask) => {
    const values: unknown = loss(yTrue, yPred, mask);
    if (!(values instanceof tf.Tensor)) {
      throw new ConfigurationError(`A loss function must return a tensor, got ${typeof values}.`);
    }
    const batched = values.shape[0] === 1 ? values : values.expandDims(0);
    return meanPerExample(batched, [mask]);
  };
  return {
    loss(yTrue, yPred, mask) {
      if (yPred.shape[0] === 1) return ofOne(yTrue, yPred, mask);
      const rows = Array.from({ length: yPred.shape[0] }, (_, row) =>
        tf.tidy(() => ofOne(yTrue.slice(row, 1), yPred.slice(row, 1), mask?.slice(row, 1))),
      );
      return tf.concat(rows);
    },
  };
}

export function toCriterion(loss: Loss): Criterion {
  if (typeof loss === 'function') return custom(loss);
  return NAMED[checkChoice('loss, unless it is a function,', loss, Object.keys(NAMED)) as LossName];
}
