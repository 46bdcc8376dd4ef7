import * as tf from '@tensorflow/tfjs';
import {
  ConfigurationError,
  checkChoice,
  checkInteger,
  checkNumber,
  checkOptions,
} from '../../base/errors';

type LayerArgs = NonNullable<ConstructorParameters<typeof tf.layers.Layer>[0]>;

export interface GroupNormalizationOptions extends LayerArgs {
  /** How many groups the channels, on the last axis, are divided into. */
  groups: number;
  /** Added to the variance. By default 1e-5. */
  epsilon?: number;
  /** Whether to learn an offset for each channel. The default is true. */
  center?: boolean;
  /** Whether to learn a gain for each channel. The default is true. */
  scale?: boolean;
}

const LAYER_ARGS = [
  'inputShape',
  'batchInputShape',
  'batchSize',
  'dtype',
  'name',
  'trainable',
  'weights',
  'inputDType',
];

class GroupNormalization extends tf.layers.Layer {
  static readonly className = 'GroupNormalization';
  private readonly settings: { groups: number; epsilon: number; center: boolean; scale: boolean };
  private gamma?: tf.LayerVariable;
  private beta?: tf.LayerVariable;

  constructor(options: GroupNormalizationOptions) {
    super(options);
    this.settings = {
      groups: checkInteger('groups', options.groups, { min: 1 }),
      epsilon: checkNumber('epsilon', options.epsilon ?? 1e-5, { above: 0 }),
      center: checkChoice('center', options.center ?? true, [true, false]),
      scale: checkChoice('scale', options.scale ?? true, [true, false]),
    };
    this.supportsMasking = true;
  }

  override build(inputShape: tf.Shape | tf.Shape[]): void {
    const { groups, center, scale } = this.settings;
    const channels = inputShape.flat().at(-1);
    if (!channels || channels % groups !== 0) {
      throw new ConfigurationError(
        `${this.name} cannot divide ${channels} channels into ${groups} groups.`,
      );
    }
    if (scale) this.gamma = this.addWeight('gamma', [channels], 'float32', tf.initializers.ones());
    if (center) this.beta = this.addWeight('beta', [channels], 'float32', tf.initializers.zeros());
    this.built = true;
  }

  override call(inputs: tf.Tensor | tf.Tensor[]): tf.Tensor {
    return tf.tidy(() => {
      const [x] = [inputs].flat();
      const { groups, epsilon } = this.settings;
      const grouped = tf.reshape(x, [x.shape[0], -1, groups, x.shape[x.rank - 1] / groups]);
      const centred = tf.sub(grouped, tf.mean(grouped, [1, 3], true));
      const variance = tf.mean(tf.square(centred), [1, 3], true);
      const normalized = tf.reshape(tf.mul(centred, tf.rsqrt(tf.add(variance, epsilon))), x.shape);
      const scaled = this.gamma ? tf.mul(normalized, this.gamma.read()) : normalized;
      return this.beta ? tf.add(scaled, this.beta.read()) : scaled;
    });
  }

  override getConfig(): tf.serialization.ConfigDict {
    return { ...super.getConfig(), ...this.settings };
  }
}

// A class that the user registered under this name stays theirs.
if (!tf.serialization.SerializationMap.getMap().classNameMap[GroupNormalization.className])
  tf.serialization.registerClass(GroupNormalization);

/**
 * Group normalisation (Wu and He 2018), in place of batch normalisation: its statistics come from
 * one example alone. A saved model that uses it loads once hushgrad has been imported.
 */
export function groupNormalization(options: GroupNormalizationOptions): tf.layers.Layer {
  checkOptions('groupNormalization', options, [
    'groups',
    'epsilon',
    'center',
    'scale',
    ...LAYER_ARGS,
  ]);
  return new GroupNormalization(options);
}
