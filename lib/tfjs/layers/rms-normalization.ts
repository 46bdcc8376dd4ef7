import * as tf from '@tensorflow/tfjs';
import { checkNumber } from '../../base/errors';
import { normalize } from '../fused';
import { OwnLayer, type Shapes, floats, register } from './layer';
import {
  type Constraint,
  type Initializer,
  type LayerArgs,
  type Regularizer,
  type WeightSettings,
  checkFlag,
  layerArgs,
  weightOptions,
  weightSettings,
} from './settings';

/** The options of `rmsNormalization`, with those of every layer. */
export interface RmsNormalizationOptions extends LayerArgs {
  /** Added to the mean square. By default 1e-6. */
  epsilon?: number;
  /** Whether to learn a gain for each feature. The default is true. */
  scale?: boolean;
  /** Of the gains. By default ones. */
  gammaInitializer?: Initializer;
  /** A penalty on the gains. */
  gammaRegularizer?: Regularizer;
  /** A constraint on the gains. */
  gammaConstraint?: Constraint;
}

class RmsNormalization extends OwnLayer {
  static readonly className = 'HushgradRmsNormalization';
  private readonly settings: { epsilon: number; scale: boolean };
  private readonly gains: WeightSettings;
  private gamma?: tf.LayerVariable;

  constructor(options: RmsNormalizationOptions) {
    super(layerArgs('rmsNormalization', options, ['epsilon', 'scale', ...weightOptions('gamma')]));
    this.settings = {
      epsilon: checkNumber('epsilon', options.epsilon ?? 1e-6, { above: 0 }),
      scale: checkFlag('scale', options.scale ?? true),
    };
    this.gains = weightSettings(options, 'gamma', 'ones');
  }

  override build(inputShape: Shapes): void {
    const [shape] = this.takeInputs(inputShape, 1);
    if (this.settings.scale) this.gamma = this.newWeight('gamma', [shape.at(-1)!], this.gains);
    this.built = true;
  }

  override call(inputs: tf.Tensor | tf.Tensor[]): tf.Tensor {
    return tf.tidy(() => {
      const y = normalize(floats(inputs)[0], { epsilon: this.settings.epsilon, centred: false });
      return this.gamma ? tf.mul(y, this.gamma.read()) : y;
    });
  }

  protected stored(): object {
    return { ...this.settings, ...this.gains.config };
  }
}
register(RmsNormalization);

/** Divides the last axis by its root mean square (Zhang and Sennrich 2019), and learns a gain. */
export function rmsNormalization(options: RmsNormalizationOptions = {}): tf.layers.Layer {
  return new RmsNormalization(options);
}
