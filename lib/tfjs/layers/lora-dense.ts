import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkInteger, checkNumber, describe } from '../../base/errors';
import { OwnLayer, type Shapes, affine, dropped, floats, register } from './layer';
import {
  type Activation,
  type Constraint,
  type Initializer,
  type LayerArgs,
  type Regularizer,
  type WeightSettings,
  activationOf,
  checkFlag,
  layerArgs,
  weightOptions,
  weightSettings,
} from './settings';

/** The options of `loraDense`, with those of every layer. */
export interface LoraDenseOptions extends LayerArgs {
  /** A dense layer to adapt. Its weights are copied, and it gives `units`, `activation` and `useBias`. */
  base?: tf.layers.Layer;
  /** The width of the output. It is needed where there is no `base`. */
  units?: number;
  /** Applied to the sum of the base and the adapter. By default none. */
  activation?: Activation;
  /** Whether the base has a bias. The default is true. */
  useBias?: boolean;
  /** The inner width of the adapter. By default 8. */
  rank?: number;
  /** The adapter's output is multiplied by alpha / rank. By default `rank`. */
  alpha?: number;
  /** The rate at which the adapter's input is dropped in training. By default 0. */
  dropout?: number;
  /** Of the frozen kernel, where there is no `base`. By default 'glorotNormal'. */
  kernelInitializer?: Initializer;
  /** Of the frozen bias, where there is no `base`. By default zeros. */
  biasInitializer?: Initializer;
  /** Of A. By default uniform within ±1 / √inputs. B starts at zero. */
  adapterInitializer?: Initializer;
  /** A penalty on A and on B. */
  adapterRegularizer?: Regularizer;
  /** A constraint on A and on B. */
  adapterConstraint?: Constraint;
}

const OF_BASE = ['units', 'activation', 'useBias', 'kernelInitializer', 'biasInitializer'] as const;
const OPTIONS = ['base', ...OF_BASE, 'rank', 'alpha', 'dropout', ...weightOptions('adapter')];

type Dense = tf.layers.Layer & { kernel: tf.LayerVariable; bias: tf.LayerVariable | null };

/** The options, with those that follow from `base` filled in. */
function withBase(options: LoraDenseOptions): LoraDenseOptions {
  layerArgs('loraDense', options, OPTIONS);
  const { base } = options;
  if (base === undefined) return options;
  if (base?.getClassName?.() !== 'Dense' || !base.built) {
    throw new ConfigurationError(
      `base must be a dense layer that has its weights, as one in a model does, got ${describe(base?.name ?? base)}.`,
    );
  }
  const clash = OF_BASE.find((name) => options[name] !== undefined);
  if (clash) throw new ConfigurationError(`loraDense takes ${clash} from base. Give only one.`);
  const { units, activation, useBias, batchInputShape } = base.getConfig() as LoraDenseOptions;
  return {
    ...(!options.inputShape && { batchInputShape }),
    ...options,
    units,
    activation,
    useBias,
  };
}

class LoraDense extends OwnLayer {
  static readonly className = 'HushgradLoraDense';
  /** Under a dense layer's name for it, by which a cross-entropy reaches the logits. */
  activation: ReturnType<typeof activationOf>;
  private readonly settings: Required<
    Pick<LoraDenseOptions, 'units' | 'useBias' | 'rank' | 'alpha' | 'dropout'>
  >;
  private readonly kinds: Record<'kernel' | 'bias' | 'adapter', WeightSettings>;
  private base?: Dense;
  private own?: Record<'kernel' | 'a' | 'b', tf.LayerVariable> & { bias?: tf.LayerVariable };

  constructor(given: LoraDenseOptions) {
    const options = withBase(given);
    super(options);
    const rank = checkInteger('rank', options.rank ?? 8, { min: 1 });
    this.settings = {
      units: checkInteger('units', options.units, { min: 1 }, 'Or give a dense layer as base.'),
      useBias: checkFlag('useBias', options.useBias ?? true),
      rank,
      alpha: checkNumber('alpha', options.alpha ?? rank, { above: 0 }),
      dropout: checkNumber('dropout', options.dropout ?? 0, { min: 0, below: 1 }),
    };
    this.activation = activationOf(options.activation);
    this.base = options.base as Dense | undefined;
    const small = { scale: 1 / 3, mode: 'fanIn', distribution: 'uniform' } as const;
    this.kinds = {
      kernel: weightSettings(options, 'kernel', this.base ? 'zeros' : 'glorotNormal'),
      bias: weightSettings(options, 'bias', 'zeros'),
      adapter: weightSettings(options, 'adapter', tf.initializers.varianceScaling(small)),
    };
  }

  override build(inputShape: Shapes): void {
    const width = this.takeInputs(inputShape, 1)[0].at(-1)!;
    const { base, kinds } = this;
    const { units, rank, useBias } = this.settings;
    if (base && base.kernel.shape[0] !== width) {
      throw new ConfigurationError(
        `The base of ${this.name} takes a width of ${base.kernel.shape[0]}, got ${width}.`,
      );
    }
    const zeros = { ...kinds.adapter, initializer: tf.initializers.zeros() };
    this.own = {
      a: this.newWeight('lora_a', [width, rank], kinds.adapter),
      b: this.newWeight('lora_b', [rank, units], zeros),
      kernel: this.newWeight('kernel', [width, units], kinds.kernel, false),
      bias: useBias ? this.newWeight('bias', [units], kinds.bias, false) : undefined,
    };
    if (base) {
      this.own.kernel.write(base.kernel.read());
      this.own.bias?.write(base.bias!.read());
    }
    this.base = undefined;
    this.built = true;
  }

  override computeOutputShape(inputShape: Shapes): tf.Shape {
    return [...inputShape.flat().slice(0, -1), this.settings.units];
  }

  override call(inputs: tf.Tensor | tf.Tensor[], kwargs?: { training?: boolean }): tf.Tensor {
    return tf.tidy(() => {
      const [x] = floats(inputs);
      const { kernel, bias, a, b } = this.own!;
      const { alpha, rank, dropout } = this.settings;
      // Merging the adapter into the kernel would need the whole kernel's gradient.
      const narrow = tf.mul(affine(dropped(x, kwargs?.training ? dropout : 0), a), alpha / rank);
      return this.activation.apply(tf.add(affine(x, kernel, bias), affine(narrow, b)));
    });
  }

  protected stored(): object {
    const { kernel, bias, adapter } = this.kinds;
    const activation = this.activation.getClassName();
    return { ...this.settings, activation, ...kernel.config, ...bias.config, ...adapter.config };
  }
}
register(LoraDense);

/**
 * A frozen dense layer with a trained low-rank adapter (Hu et al. 2021): x × kernel + bias +
 * x × A × B × alpha / rank. B starts at zero, so at first the layer computes what its base does.
 */
export function loraDense(options: LoraDenseOptions): tf.layers.Layer {
  return new LoraDense(options);
}
