import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkInteger, checkNumber } from '../../base/errors';
import { OwnLayer, type Shapes, register } from './layer';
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

export interface GroupNormalizationOptions extends LayerArgs {
  /** How many groups the channels are divided into. With -1, each channel is a group. */
  groups: number;
  /** The axis of the channels, where 0 is the batch's. By default the last. */
  axis?: number;
  /** Added to the variance. By default 1e-5. */
  epsilon?: number;
  /** Whether to learn an offset for each channel. The default is true. */
  center?: boolean;
  /** Whether to learn a gain for each channel. The default is true. */
  scale?: boolean;
  /** Of the gains. By default ones. */
  gammaInitializer?: Initializer;
  /** A penalty on the gains. */
  gammaRegularizer?: Regularizer;
  /** A constraint on the gains. */
  gammaConstraint?: Constraint;
  /** Of the offsets. By default zeros. */
  betaInitializer?: Initializer;
  /** A penalty on the offsets. */
  betaRegularizer?: Regularizer;
  /** A constraint on the offsets. */
  betaConstraint?: Constraint;
}

export const GROUP_OPTIONS = [
  'groups',
  'axis',
  'epsilon',
  'center',
  'scale',
  ...weightOptions('gamma', 'beta'),
];

class GroupNormalization extends OwnLayer {
  static readonly className = 'GroupNormalization';
  private readonly settings: { groups: number; epsilon: number; center: boolean; scale: boolean };
  private readonly channelAxis: number;
  private readonly gains: WeightSettings;
  private readonly offsets: WeightSettings;
  private gamma?: tf.LayerVariable;
  private beta?: tf.LayerVariable;

  constructor(options: GroupNormalizationOptions) {
    super(layerArgs('groupNormalization', options, GROUP_OPTIONS));
    this.settings = {
      groups: options.groups === -1 ? -1 : checkInteger('groups', options.groups, { min: 1 }),
      epsilon: checkNumber('epsilon', options.epsilon ?? 1e-5, { above: 0 }),
      center: checkFlag('center', options.center ?? true),
      scale: checkFlag('scale', options.scale ?? true),
    };
    this.channelAxis = checkInteger('axis', options.axis ?? -1);
    this.gains = weightSettings(options, 'gamma', 'ones');
    this.offsets = weightSettings(options, 'beta', 'zeros');
  }

  private axisAmong(rank: number): number {
    const axis = this.channelAxis < 0 ? this.channelAxis + rank : this.channelAxis;
    if (axis >= 1 && axis < rank) return axis;
    throw new ConfigurationError(
      `The axis of ${this.name} must be one of 1 to ${rank - 1}, since 0 is the batch's, got ${this.channelAxis}.`,
    );
  }

  override build(inputShape: Shapes): void {
    const { groups, center, scale } = this.settings;
    const shape = (Array.isArray(inputShape[0]) ? inputShape[0] : inputShape) as tf.Shape;
    const channels = shape[this.axisAmong(shape.length)];
    if (!channels || channels % groups !== 0) {
      throw new ConfigurationError(
        `${this.name} cannot divide ${channels} channels into ${groups} groups.`,
      );
    }
    if (scale) this.gamma = this.newWeight('gamma', [channels], this.gains);
    if (center) this.beta = this.newWeight('beta', [channels], this.offsets);
    this.built = true;
  }

  override call(inputs: tf.Tensor | tf.Tensor[]): tf.Tensor {
    return tf.tidy(() => {
      const [x] = [inputs].flat();
      const axis = this.axisAmong(x.rank);
      const [channels, after] = [x.shape[axis], x.shape.slice(axis + 1)];
      const groups = this.settings.groups === -1 ? channels : this.settings.groups;
      const size = (channels / groups) * tf.util.sizeFromShape(after);
      const grouped = tf.reshape(x, [x.shape[0], -1, groups, size]);
      const centred = tf.sub(grouped, tf.mean(grouped, [1, 3], true));
      const variance = tf.mean(tf.square(centred), [1, 3], true);
      const gain = tf.rsqrt(tf.add(variance, this.settings.epsilon));
      const normalized = tf.reshape(tf.mul(centred, gain), x.shape);
      const byChannel = (weight: tf.LayerVariable): tf.Tensor =>
        after.length ? tf.reshape(weight.read(), [channels, ...after.map(() => 1)]) : weight.read();
      const scaled = this.gamma ? tf.mul(normalized, byChannel(this.gamma)) : normalized;
      return this.beta ? tf.add(scaled, byChannel(this.beta)) : scaled;
    });
  }

  /** A checkpoint knows its model by this text, so an option that was not given must not show. */
  protected stored(): object {
    const axis = this.channelAxis === -1 ? undefined : this.channelAxis;
    return { ...this.settings, axis, ...this.gains.config, ...this.offsets.config };
  }
}
register(GroupNormalization);

/**
 * Group normalisation (Wu and He 2018), in place of batch normalisation: its statistics come from
 * one example alone. A saved model that uses it loads once hushgrad has been imported.
 */
export function groupNormalization(options: GroupNormalizationOptions): tf.layers.Layer {
  return new GroupNormalization(options);
}
