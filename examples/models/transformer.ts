import * as tf from '@tensorflow/tfjs';

/** Multi-head self-attention over queries, keys and values joined along the last axis. */
class Attention extends tf.layers.Layer {
  static readonly className = 'Attention';
  private readonly heads: number;

  constructor(config: { heads: number; name?: string }) {
    super(config);
    this.heads = config.heads;
  }

  override computeOutputShape(shape: tf.Shape): tf.Shape {
    return [shape[0], shape[1], (shape[2] as number) / 3];
  }

  override call(inputs: tf.Tensor | tf.Tensor[]): tf.Tensor {
    const [joined] = [inputs].flat();
    const [batch, tokens, width] = this.computeOutputShape(joined.shape) as number[];
    const depth = width / this.heads;
    const [queries, keys, values] = tf
      .split(joined, 3, 2)
      .map((part) =>
        tf.transpose(tf.reshape(part, [batch, tokens, this.heads, depth]), [0, 2, 1, 3]),
      );
    const weights = tf.softmax(tf.matMul(tf.mul(queries, depth ** -0.5), keys, false, true));
    return tf.reshape(tf.transpose(tf.matMul(weights, values), [0, 2, 1, 3]), [
      batch,
      tokens,
      width,
    ]);
  }

  override getConfig(): tf.serialization.ConfigDict {
    return { ...super.getConfig(), heads: this.heads };
  }
}
tf.serialization.registerClass(Attention);

export const TRANSFORMER = {
  tokens: 64,
  vocabulary: 8192,
  width: 128,
  heads: 4,
  hidden: 512,
  blocks: 2,
  classes: 4,
};

/** A pre-norm encoder that classifies a sequence of tokens. At the default sizes: 1,445,636 parameters. */
export function transformer({
  tokens,
  vocabulary,
  width,
  heads,
  hidden,
  blocks,
  classes,
}: typeof TRANSFORMER = TRANSFORMER): tf.LayersModel {
  const chain = (x: tf.SymbolicTensor, ...layers: tf.layers.Layer[]): tf.SymbolicTensor =>
    layers.reduce((y, layer) => layer.apply(y) as tf.SymbolicTensor, x);
  const residual = (x: tf.SymbolicTensor, ...layers: tf.layers.Layer[]): tf.SymbolicTensor =>
    tf.layers
      .add()
      .apply([
        x,
        chain(x, tf.layers.layerNormalization({ epsilon: 1e-5 }), ...layers),
      ]) as tf.SymbolicTensor;

  const input = tf.input({ shape: [tokens], dtype: 'int32' });
  let x = chain(input, tf.layers.embedding({ inputDim: vocabulary, outputDim: width }));
  for (let block = 0; block < blocks; block++) {
    x = residual(
      x,
      tf.layers.dense({ units: 3 * width }),
      new Attention({ heads }),
      tf.layers.dense({ units: width }),
    );
    x = residual(
      x,
      tf.layers.dense({ units: hidden, activation: 'relu' }),
      tf.layers.dense({ units: width }),
    );
  }
  return tf.model({
    inputs: input,
    outputs: chain(x, tf.layers.globalAveragePooling1d(), tf.layers.dense({ units: classes })),
  });
}
