// What turns an architecture's hidden states into a model for a task.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { sameShape } from '../../compiler/graph/node';
import { attention, projectedCrossEntropy } from '../../tfjs/fused';
import type { LossFunction } from '../../training/losses/losses';
import type { FunctionModel } from '../../training/models/model';
import type { Context, Decoder, Encoder, Head } from './architectures/architecture';
import { firstToken, headDense, lengthOf, overRows } from './blocks';
import type { Pooling } from './pooling';
import type { Loaded, Weights } from './weights';

type Mode = { training: boolean };
type Inputs = tf.Tensor | tf.Tensor[];

export interface Classifier extends FunctionModel {
  /**
   * To logits, [rows, classes]. Texts are `[ids, mask]` or `[ids, mask, tokenTypes]`, each [texts,
   * tokens], and a token with mask 0 is not seen. Images are [images, height, width, 3], normalised.
   */
  apply(inputs: Inputs, mode: Mode): tf.Tensor;
  /** What the head reads, [rows, featureWidth], with no dropout. Under the method 'head' it never changes. */
  features(inputs: Inputs): tf.Tensor;
  readonly featureWidth: number;
  /** From those features to logits, over the head's variables alone. */
  readonly head: FunctionModel & { apply(features: Inputs, mode: Mode): tf.Tensor };
}

export function checkTexts(inputs: Inputs, positions: number): tf.Tensor[] {
  const all = [inputs].flat();
  const fits = (each: unknown): boolean =>
    each instanceof tf.Tensor && sameShape(each.shape, all[0].shape);
  if (all.length < 2 || all.length > 3 || !all.every(fits)) {
    throw new ConfigurationError(
      'This model takes two inputs of one shape, [texts, tokens]: the token ids and the attention mask. The token types may follow.',
    );
  }
  lengthOf(all[0], positions);
  return all;
}

export function checkImages(inputs: Inputs): tf.Tensor[] {
  const [images, ...more] = [inputs].flat();
  const fits = images instanceof tf.Tensor && images.rank === 4 && images.shape[3] === 3;
  if (fits && images.dtype === 'float32' && more.length === 0) return [images];
  throw new ConfigurationError(
    'This model takes one input: normalised pixels as float32, of shape [images, height, width, 3].',
  );
}

/** The head of transformers' class. The stored one is used if `keep` is set and it has that many classes. */
export function usualHead(
  weights: Weights,
  encoder: Encoder,
  classes: number,
  keep: boolean,
): Head & { kept: boolean } {
  const stored = encoder.headLayers.map((name) => weights.shapeOf(`${name}.weight`));
  // A head for single tokens has the same name, but lacks the layers before it.
  const kept = keep && stored.every(Boolean) && stored.at(-1)![0] === classes;
  const head = encoder.head((name, inputs, outputs = classes) =>
    headDense(weights, name, [inputs, outputs], kept ? 'stored' : encoder.stddev),
  );
  return { ...head, kept };
}

/** One layer that starts at zero, on the pooled states: sentence-transformers' Pooling and Dense. */
export function pooledHead(
  weights: Weights,
  { width }: Encoder,
  classes: number,
  pooling: Pooling,
): Head & { kept: boolean } {
  const logits = headDense(weights, 'classifier', [width, classes], 0, (name) => {
    const inDense = name.replace('classifier', 'linear');
    return { savedName: inDense, moduleName: inDense };
  });
  if (pooling === 'first')
    return { needed: 'first', width, features: firstToken, logits, kept: false };
  const features: Head['features'] = (states, [, mask]) => {
    const seen = mask.notEqual(0).toFloat().expandDims(2);
    return states.mul(seen).sum(1).div(seen.sum(1).maximum(1));
  };
  return { needed: 'all', width, features, logits, kept: false };
}

export function classifier(
  encoder: Encoder,
  head: Head,
  check: (inputs: Inputs) => tf.Tensor[],
  { variables, parts }: Loaded,
  dropout: boolean,
): Classifier {
  function features(inputs: Inputs, drops: boolean): tf.Tensor {
    const checked = check(inputs);
    return head.features(encoder.states(checked, head.needed, drops), checked);
  }
  function logits(inputs: Inputs, { training }: Mode): tf.Tensor {
    const [x, ...more] = [inputs].flat();
    if (x instanceof tf.Tensor && x.rank === 2 && x.shape[1] === head.width && more.length === 0) {
      return tf.tidy(() => head.logits(x, training && dropout));
    }
    throw new ConfigurationError(
      `The head takes one input: features of shape [rows, ${head.width}].`,
    );
  }
  return {
    variables,
    apply: (inputs, mode) =>
      tf.tidy(() => logits(features(inputs, mode.training && dropout), mode)),
    features: (inputs) => tf.tidy(() => features(inputs, false)),
    featureWidth: head.width,
    head: {
      variables: [...parts.values()]
        .filter(({ role }) => role === 'head')
        .map((part) => part.variable),
      apply: logits,
    },
  };
}

/** A model of the next token. Texts are padded on the right, which no earlier position can see. */
export interface LanguageModel extends FunctionModel {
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
  /** For generation, which keeps a cache of its own. */
  readonly decoder: Decoder;
}

function wholeTexts(length: number): Context {
  return {
    positions: tf.range(0, length, 1, 'int32').expandDims(),
    attend: (_, q, k, v, dropout) => attention(q, k, v, { causal: true, dropout }),
  };
}

export function languageModel(
  decoder: Decoder,
  { variables }: Loaded,
  dropout: boolean,
): LanguageModel {
  const { table } = decoder;
  const hidden = (ids: tf.Tensor, { training }: Mode): tf.Tensor =>
    tf.tidy(() =>
      decoder.states(ids, wholeTexts(lengthOf(ids, decoder.positions)), training && dropout),
    );
  const headLoss: LossFunction = (labels, states, mask) => {
    const named = labels.greaterEqual(0).logicalAnd(labels.less(table.shape[0]));
    const counted = mask ? named.toFloat().mul(mask) : named.toFloat();
    const losses = projectedCrossEntropy(states, table, labels.toInt());
    return losses.mul(counted).sum(1).div(counted.sum(1).maximum(1));
  };
  return {
    variables,
    decoder,
    apply: (ids, mode) =>
      tf.tidy(() => overRows(hidden(ids, mode), (x) => tf.matMul(x, table, false, true))),
    body: { variables, apply: hidden },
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
