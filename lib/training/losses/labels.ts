// A label is private, so one that names no class is no error: its position counts as padding.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { spell } from './criterion';

export function sameButForOnes(a: number[], b: number[]): boolean {
  const squeeze = (shape: number[]): string => shape.filter((size) => size !== 1).join();
  return squeeze(a) === squeeze(b);
}

/** Targets as floats in the output's shape. They may lack or add axes of size 1, but not move one. */
export function alike(yTrue: tf.Tensor, yPred: tf.Tensor): tf.Tensor {
  const fits =
    yTrue.rank === yPred.rank
      ? tf.util.arraysEqual(yTrue.shape, yPred.shape)
      : sameButForOnes(yTrue.shape, yPred.shape);
  if (!fits) {
    throw new ConfigurationError(
      `The targets have shape ${spell(yTrue)}, but the model's output has shape ${spell(yPred)}. ` +
        'Give the targets that shape.',
    );
  }
  return yTrue.reshape(yPred.shape).toFloat();
}

/** As int32, with -1 for any label that names no class. */
export function classNumbers(labels: tf.Tensor, classes: number): tf.Tensor {
  const numbers = labels.toFloat();
  const named = numbers.equal(numbers.floor().clipByValue(0, classes - 1));
  return tf.where(named, numbers, -1).toInt();
}

/**
 * Labels as `classNumbers`, or as float rows of class weights. A row with an entry that is negative
 * or not finite becomes zeros.
 */
export function classLabels(labels: tf.Tensor, logits: tf.Tensor): tf.Tensor {
  const positions = logits.shape.slice(0, -1);
  const classes = logits.shape[logits.rank - 1];
  if (logits.rank < 2 || classes < 2) {
    throw new ConfigurationError(
      "softmaxCrossEntropy needs at least two classes, but the model's output has shape " +
        `${spell(logits)}. For a single logit use sigmoidCrossEntropy. If the classes are the ` +
        'other rows of a batch, use sampledSoftmax: a loss sees one example at a time.',
    );
  }
  if (sameButForOnes(labels.shape, logits.shape)) {
    const rows = alike(labels, logits);
    const sound = rows.greaterEqual(0).logicalAnd(rows.less(Infinity));
    return tf.where(sound.all(-1, true), rows, 0);
  }
  if (!sameButForOnes(labels.shape, positions)) {
    throw new ConfigurationError(
      `The labels have shape ${spell(labels)}, but the model's output has shape ` +
        `${spell(logits)}. Give one-hot labels of that shape, or integers without its last axis.`,
    );
  }
  return classNumbers(labels.reshape(positions), classes);
}

/** A mask that is 1 where one of `classLabels` names a class. */
export function namesClass(labels: tf.Tensor): tf.Tensor {
  return (labels.dtype === 'int32' ? labels.greaterEqual(0) : labels.sum(-1).greater(0)).toFloat();
}
