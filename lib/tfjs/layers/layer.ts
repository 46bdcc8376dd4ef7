import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import { type WeightSettings, optionsOf } from './settings';

export type Shapes = tf.Shape | tf.Shape[];

/** What our layers have in common. Each passes on the mask of its first input. */
export abstract class OwnLayer extends tf.layers.Layer {
  override supportsMasking = true;
  /** What a saved model holds, besides the settings of every layer. */
  protected abstract stored(): object;

  static override fromConfig<T extends tf.serialization.Serializable>(
    Class: tf.serialization.SerializableConstructor<T>,
    config: tf.serialization.ConfigDict,
  ): T {
    return new Class(optionsOf(config));
  }

  override getConfig(): tf.serialization.ConfigDict {
    const own = Object.entries(this.stored()).filter(([, value]) => value !== undefined);
    return { ...super.getConfig(), ...Object.fromEntries(own) };
  }

  override computeMask(_: tf.Tensor | tf.Tensor[], mask?: tf.Tensor | tf.Tensor[]): tf.Tensor {
    return [mask].flat()[0]!;
  }

  newWeight(
    name: string,
    shape: number[],
    { initializer, regularizer, constraint }: WeightSettings,
    trainable = true,
  ): tf.LayerVariable {
    return this.addWeight(name, shape, 'float32', initializer, regularizer, trainable, constraint);
  }

  /**
   * The shapes of up to `most` inputs, which have `rank` axes if it is given, and a last axis of a
   * known size. Later inputs are held to the same.
   */
  protected takeInputs(given: Shapes, most: number, rank?: 3): tf.Shape[] {
    const shapes = (Array.isArray(given[0]) ? given : [given]) as tf.Shape[];
    const fits = (shape: tf.Shape): boolean =>
      (rank ? shape.length === rank : shape.length >= 2) && Boolean(shape.at(-1));
    if (shapes.length > most || !shapes.every(fits)) {
      throw new ConfigurationError(
        `${this.name} takes ${most === 1 ? 'one input' : 'one or two inputs'} of shape [batch, ` +
          `${rank ? 'positions' : '…'}, width], with a known width, got ${JSON.stringify(given)}.`,
      );
    }
    this.inputSpec = shapes.map(
      (shape) => new tf.InputSpec({ ndim: rank, minNDim: 2, axes: { [-1]: shape.at(-1)! } }),
    );
    return shapes;
  }
}

export const floats = (inputs: tf.Tensor | tf.Tensor[]): tf.Tensor[] =>
  [inputs].flat().map((x) => (x.dtype === 'float32' ? x : tf.cast(x, 'float32')));

export const dropped = (x: tf.Tensor, rate: number): tf.Tensor =>
  rate > 0 ? tf.dropout(x, rate) : x;

/** x × kernel + bias over the last axis. TensorFlow.js's gradient of a broadcast product is broken. */
export function affine(x: tf.Tensor, kernel: tf.LayerVariable, bias?: tf.LayerVariable): tf.Tensor {
  const [width, units] = kernel.shape as number[];
  const rows = tf.matMul(tf.reshape(x, [x.size / width, width]), kernel.read());
  return tf.reshape(bias ? tf.add(rows, bias.read()) : rows, [...x.shape.slice(0, -1), units]);
}

/** A class that the user registered under the same name stays theirs. */
export function register(
  Class: tf.serialization.SerializableConstructor<tf.serialization.Serializable>,
): void {
  const { classNameMap } = tf.serialization.SerializationMap.getMap();
  if (!classNameMap[Class.className]) tf.serialization.registerClass(Class);
}
