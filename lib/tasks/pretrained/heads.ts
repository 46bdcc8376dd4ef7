// What turns an architecture's hidden states into a model for a task.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { projectedCrossEntropy } from '../../tfjs/fused';
import type { LossFunction } from '../../training/models/losses';
import type { FunctionModel } from '../../training/models/model';
import { type Layer, overRows } from './blocks';
import type { Loaded, Weights } from './weights';

type Mode = { training: boolean };

export function classifierHead(
  weights: Weights,
  width: number,
  classes: number,
  stddev: number,
): Layer {
  const weight = weights.head('classifier.weight', [classes, width], stddev);
  const bias = weights.head('classifier.bias', [classes], 0);
  return (x) => tf.matMul(x, weight, false, true).add(bias);
}

/** A model of the next token. Texts are padded on the right, which no earlier position can see. */
export interface LanguageModel extends FunctionModel, Loaded {
  /** From token ids to logits, [texts, tokens, vocabulary]. */
  apply(ids: tf.Tensor, mode: Mode): tf.Tensor;
  /** The model without its output layer. Trained with `headLoss`, it never holds the logits. */
  readonly body: FunctionModel;
  /**
   * Each text's mean cross-entropy, from the output of `body` and the token that follows each
   * position. A position counts unless it is masked or its label names no token, as -100 does not.
   */
  readonly headLoss: LossFunction;
  /** The same from whole texts, with `labels` in line with `ids`, as transformers takes them. */
  nextTokenLoss(ids: tf.Tensor, labels: tf.Tensor, mode: Mode): tf.Tensor;
}

/** What an architecture gives a language model. */
export interface Decoder {
  hidden(ids: tf.Tensor, mode: Mode): tf.Tensor;
  /** The output layer, [vocabulary, width]. */
  readonly table: tf.Variable;
}

export function languageModel({ hidden, table, ...loaded }: Decoder & Loaded): LanguageModel {
  const headLoss: LossFunction = (labels, states, mask) => {
    const named = labels.greaterEqual(0).logicalAnd(labels.less(table.shape[0]));
    const counted = mask ? named.toFloat().mul(mask) : named.toFloat();
    const losses = projectedCrossEntropy(states, table, labels.toInt());
    return losses.mul(counted).sum(1).div(counted.sum(1).maximum(1));
  };
  return {
    ...loaded,
    apply: (ids, mode) => overRows(hidden(ids, mode), (x) => tf.matMul(x, table, false, true)),
    body: { variables: loaded.variables, apply: hidden },
    headLoss,
    nextTokenLoss(ids, labels, mode) {
      const length = ids.shape[1] ?? 0;
      if (length < 2 || !tf.util.arraysEqual(ids.shape, labels.shape)) {
        throw new ConfigurationError(
          'The token ids and the labels must have one shape, [texts, tokens], with at least 2 tokens.',
        );
      }
      // Nothing follows the last token, so its position is not run.
      return headLoss(labels.slice([0, 1]), hidden(ids.slice([0, 0], [-1, length - 1]), mode));
    },
  };
}
