import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkInteger } from '../../base/errors';
import { OwnLayer, type Shapes, floats, register } from './layer';
import {
  type Constraint,
  type Initializer,
  type LayerArgs,
  type Regularizer,
  type WeightSettings,
  layerArgs,
  weightOptions,
  weightSettings,
} from './settings';

/** The options of `positionEmbedding`, with those of every layer. */
export interface PositionEmbeddingOptions extends LayerArgs {
  /** The most positions that a sequence may have. By default the input's length, if it is known. */
  maxLength?: number;
  /** Of the table. By default uniform within ±0.05, as for `tf.layers.embedding`. */
  embeddingsInitializer?: Initializer;
  /** A penalty on the table. */
  embeddingsRegularizer?: Regularizer;
  /** A constraint on the table. */
  embeddingsConstraint?: Constraint;
}

class PositionEmbedding extends OwnLayer {
  static readonly className = 'HushgradPositionEmbedding';
  private maxLength?: number;
  private readonly rows: WeightSettings;
  private table?: tf.LayerVariable;

  constructor(options: PositionEmbeddingOptions) {
    super(layerArgs('positionEmbedding', options, ['maxLength', ...weightOptions('embeddings')]));
    if (options.maxLength !== undefined)
      this.maxLength = checkInteger('maxLength', options.maxLength, { min: 1 });
    this.rows = weightSettings(options, 'embeddings', 'randomUniform');
  }

  /** The error omits the length, as it may be that of a private row. */
  private checkLength(length: number | null): void {
    if ((length ?? 0) <= this.maxLength!) return;
    throw new ConfigurationError(
      `${this.name} takes at most ${this.maxLength} positions. Truncate the sequences, or raise maxLength.`,
    );
  }

  override build(inputShape: Shapes): void {
    const [[, length, width]] = this.takeInputs(inputShape, 1, 3);
    this.maxLength ??= length ?? undefined;
    if (this.maxLength === undefined)
      throw new ConfigurationError(
        `${this.name} needs maxLength, as its input has no fixed length.`,
      );
    this.checkLength(length);
    this.table = this.newWeight('embeddings', [this.maxLength, width!], this.rows);
    this.built = true;
  }

  override call(inputs: tf.Tensor | tf.Tensor[]): tf.Tensor {
    return tf.tidy(() => {
      const [x] = floats(inputs);
      this.checkLength(x.shape[1]!);
      return tf.add(x, tf.slice(this.table!.read(), 0, x.shape[1]));
    });
  }

  protected stored(): object {
    return { maxLength: this.maxLength, ...this.rows.config };
  }
}
register(PositionEmbedding);

/** Adds a learned vector for each position to an input of shape [batch, positions, width]. */
export function positionEmbedding(options: PositionEmbeddingOptions = {}): tf.layers.Layer {
  return new PositionEmbedding(options);
}
