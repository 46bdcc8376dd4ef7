// The parts that architectures share. Each takes its weights once, and returns its forward pass.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { attention, gelu, normalize } from '../../tfjs/fused';
import type { Layout, Names, Weights } from './weights';

export type Layer = (x: tf.Tensor) => tf.Tensor;

/** A layer that drops out if `drops`. */
export type Dropping = (x: tf.Tensor, drops: boolean) => tf.Tensor;

export const silu: Layer = (x) => x.mul(tf.sigmoid(x));
const tanhGelu: Layer = (x) => gelu(x, { approximate: true });

/** By their names in transformers. */
export const ACTIVATIONS: Readonly<Record<string, Layer>> = {
  gelu: (x) => gelu(x, { approximate: false }),
  gelu_new: tanhGelu,
  gelu_pytorch_tanh: tanhGelu,
  relu: (x) => tf.relu(x),
  silu,
  swish: silu,
};

/** Applies `layer` to the rows of `x`, as TensorFlow.js's gradient of a broadcast product is broken. */
export function overRows(x: tf.Tensor, layer: Layer): tf.Tensor {
  const y = layer(x.reshape([-1, x.shape[x.rank - 1]]));
  return y.reshape([...x.shape.slice(0, -1), y.shape[1]!]);
}

interface DenseOptions {
  readonly layout?: Layout;
  readonly biased?: boolean;
  readonly adaptable?: boolean;
}

/** A dense layer, with its adapter if it has one. The weight stays in the layout of the file. */
export function dense(
  weights: Weights,
  name: string,
  [inputs, outputs]: readonly [number, number],
  { layout = 'out-in', biased = true, adaptable = true }: DenseOptions = {},
): Layer {
  const transposed = layout === 'out-in';
  const weight = weights.pretrained(
    `${name}.weight`,
    transposed ? [outputs, inputs] : [inputs, outputs],
  );
  const bias = biased && weights.pretrained(`${name}.bias`, [outputs]);
  const adapter = adaptable && weights.adapter(name, [inputs, outputs], layout);
  return (x) =>
    overRows(x, (rows) => {
      const product = tf.matMul(rows, weight, false, transposed);
      const y = bias ? product.add(bias) : product;
      if (!adapter) return y;
      // Merging the adapter into the weight would need the whole weight's gradient.
      const narrow = tf.matMul(rows, adapter.a, false, true).mul(adapter.scale);
      return y.add(tf.matMul(narrow, adapter.b, false, true));
    });
}

/** A dense layer of a head: the stored one, or normal draws of that deviation and no bias. */
export function headDense(
  weights: Weights,
  name: string,
  [inputs, outputs]: readonly [number, number],
  start: 'stored' | number,
  namesOf?: (name: string) => Names,
): Layer {
  const make = (full: string, shape: number[], from: typeof start): tf.Variable =>
    weights.head(full, shape, from, namesOf?.(full));
  const weight = make(`${name}.weight`, [outputs, inputs], start);
  const bias = make(`${name}.bias`, [outputs], start === 'stored' ? start : 0);
  return (x) => tf.matMul(x, weight, false, true).add(bias);
}

export function layerNorm(weights: Weights, name: string, width: number, epsilon: number): Layer {
  const gain = weights.pretrained(`${name}.weight`, [width]);
  const offset = weights.pretrained(`${name}.bias`, [width]);
  return (x) => normalize(x, { epsilon, centred: true }).mul(gain).add(offset);
}

export function rmsNorm(weights: Weights, name: string, width: number, epsilon: number): Layer {
  const gain = weights.pretrained(`${name}.weight`, [width]);
  return (x) => normalize(x, { epsilon, centred: false }).mul(gain);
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

/** [rows, tokens, width] as [rows, width]. */
export const firstToken: Layer = (states) =>
  (states.shape[1] === 1 ? states : states.slice(0, [-1, 1])).squeeze([1]);

export function dropout(rate: number): Dropping {
  return (x, drops) => (drops && rate > 0 ? tf.dropout(x, rate) : x);
}

/** One for each of a model's `count` blocks. A count beyond the file's fails at the first missing one. */
export function repeat<T>(count: number, make: (index: number) => T): T[] {
  const made: T[] = [];
  while (made.length < count) made.push(make(made.length));
  return made;
}

/** The new states of the tokens in `read`, which attend to those of `x` that `mask` shows. */
export type EncoderBlock = (
  read: tf.Tensor,
  x: tf.Tensor,
  drops: boolean,
  mask?: tf.Tensor,
) => tf.Tensor;

/** Which tokens' last states are needed. For the first alone, the last block computes no other. */
export type Needed = 'first' | 'all';

export function throughBlocks(
  blocks: readonly EncoderBlock[],
  embedded: tf.Tensor,
  needed: Needed,
  drops: boolean,
  mask?: tf.Tensor,
): tf.Tensor {
  return blocks.reduce((x, next, i) => {
    const narrows = needed === 'first' && i === blocks.length - 1;
    return tf.tidy(() => next(narrows ? x.slice(0, [-1, 1]) : x, x, drops, mask));
  }, embedded);
}

/** Attention of every token to every other, from the layers for queries, keys, values and the result. */
export function selfAttention(
  [query, key, value, project]: readonly Layer[],
  heads: number,
  rate: number,
): EncoderBlock {
  return (read, x, drops, mask) => {
    const [q, k, v] = [query(read), key(x), value(x)].map((y) => splitHeads(y, heads));
    return project(joinHeads(attention(q, k, v, { mask, dropout: drops ? rate : 0 })));
  };
}
