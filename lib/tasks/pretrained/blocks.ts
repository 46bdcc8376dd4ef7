// The parts that architectures share. Each takes its weights once, and returns its forward pass.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { gelu, normalize } from '../../tfjs/fused';
import type { Weights } from './weights';

export type Layer = (x: tf.Tensor) => tf.Tensor;

const tanhGelu: Layer = (x) => gelu(x, { approximate: true });

/** By their names in transformers. */
export const ACTIVATIONS: Readonly<Record<string, Layer>> = {
  gelu: (x) => gelu(x, { approximate: false }),
  gelu_new: tanhGelu,
  gelu_pytorch_tanh: tanhGelu,
  relu: (x) => tf.relu(x),
};

/** Applies `layer` to the rows of `x`, as TensorFlow.js's gradient of a broadcast product is broken. */
export function overRows(x: tf.Tensor, layer: Layer): tf.Tensor {
  const y = layer(x.reshape([-1, x.shape[x.rank - 1]]));
  return y.reshape([...x.shape.slice(0, -1), y.shape[1]!]);
}

/** A dense layer, with its adapter if it has one. The weight stays in the layout of the file. */
export function dense(
  weights: Weights,
  name: string,
  [inputs, outputs]: readonly [number, number],
  layout: 'out-in' | 'in-out',
): Layer {
  const transposed = layout === 'out-in';
  const weight = weights.pretrained(
    `${name}.weight`,
    transposed ? [outputs, inputs] : [inputs, outputs],
  );
  const bias = weights.pretrained(`${name}.bias`, [outputs]);
  const adapter = weights.adapter(name, inputs, outputs);
  return (x) =>
    overRows(x, (rows) => {
      const y = tf.matMul(rows, weight, false, transposed).add(bias);
      if (!adapter) return y;
      // Merging the adapter into the weight would need the whole weight's gradient.
      const narrow = tf.matMul(rows, adapter.a, false, true).mul(adapter.scale);
      return y.add(tf.matMul(narrow, adapter.b, false, true));
    });
}

export function layerNorm(weights: Weights, name: string, width: number, epsilon: number): Layer {
  const gain = weights.pretrained(`${name}.weight`, [width]);
  const offset = weights.pretrained(`${name}.bias`, [width]);
  return (x) => normalize(x, { epsilon, centred: true }).mul(gain).add(offset);
}

/** The rows of `table` at `ids`. The row at `padding` is read as any other, and gets no gradient. */
export function lookUp(table: tf.Variable, ids: tf.Tensor, padding?: number): tf.Tensor {
  const flat = ids.reshape([-1]);
  let rows: tf.Tensor = tf.gather(table, flat.dtype === 'int32' ? flat : flat.toInt());
  if (padding !== undefined && table.trainable) {
    const learns = flat.notEqual(padding).toFloat().expandDims(1);
    rows = tf.customGrad((x, weight, save) => {
      (save as tf.GradSaveFunc)([weight as tf.Tensor]);
      return {
        value: (x as tf.Tensor).clone(),
        gradFunc: (dy: tf.Tensor, [saved]: tf.Tensor[]) => [dy.mul(saved), tf.zerosLike(saved)],
      };
    })(rows, learns);
  }
  return rows.reshape([...ids.shape, table.shape[1]!]);
}

/** The length of a batch of token ids. The error omits it, as it may be that of a private text. */
export function lengthOf(ids: unknown, most: number): number {
  if (!(ids instanceof tf.Tensor) || ids.rank !== 2) {
    throw new ConfigurationError('The token ids must be one tensor of shape [texts, tokens].');
  }
  const length = ids.shape[1]!;
  if (length >= 1 && length <= most) return length;
  throw new ConfigurationError(
    `This model takes texts of 1 to ${most} tokens. Truncate longer ones, and pad empty ones.`,
  );
}

/** A learned vector for each of the positions of `ids`, as [tokens, width]. */
export function positionEmbedding(table: tf.Variable): Layer {
  return (ids) => tf.gather(table, tf.range(0, lengthOf(ids, table.shape[0]), 1, 'int32'));
}

/** [texts, tokens, width] as [texts, tokens, heads, width / heads]. */
export function splitHeads(x: tf.Tensor, heads: number): tf.Tensor {
  return x.reshape([...x.shape.slice(0, 2), heads, -1]);
}

export function joinHeads(x: tf.Tensor): tf.Tensor {
  return x.reshape([...x.shape.slice(0, 2), -1]);
}

export function dropout(x: tf.Tensor, rate: number): tf.Tensor {
  return rate > 0 ? tf.dropout(x, rate) : x;
}
