/** The settings that our layers share with those of tf.layers: checked, resolved and stored. */
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkChoice, checkOptions, describe } from '../../base/errors';

export type LayerArgs = NonNullable<ConstructorParameters<typeof tf.layers.Layer>[0]>;
type DenseArgs = Parameters<typeof tf.layers.dense>[0];

/** The name of an activation, as in `tf.layers.dense`. */
export type Activation = DenseArgs['activation'];
/** A name, or a result of `tf.initializers`. */
export type Initializer = DenseArgs['kernelInitializer'];
/** A name, or a result of `tf.regularizers`. */
export type Regularizer = DenseArgs['kernelRegularizer'];
/** A name, or a result of `tf.constraints`. */
export type Constraint = DenseArgs['kernelConstraint'];

type WeightArgs = Parameters<tf.layers.Layer['addWeight']>;

export interface WeightSettings {
  readonly initializer: WeightArgs[3];
  readonly regularizer?: WeightArgs[4];
  readonly constraint?: WeightArgs[6];
  /** Those that were given, as a saved model holds them. */
  readonly config: tf.serialization.ConfigDict;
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
const PARTS = ['Initializer', 'Regularizer', 'Constraint'];

/** The names of the options for each of some kinds of weight, such as 'kernel'. */
export const weightOptions = (...kinds: string[]): string[] =>
  kinds.flatMap((kind) => PARTS.map((part) => kind + part));

/** Refuses any option that is neither the layer's own nor one that every layer takes. */
export function layerArgs(owner: string, options: LayerArgs, own: readonly string[]): LayerArgs {
  checkOptions(owner, options, [...own, ...LAYER_ARGS]);
  checkChoice('trainable', options.trainable ?? true, [true, false]);
  checkChoice(`The dtype of ${owner}`, options.dtype ?? 'float32', ['float32', 'int32', 'bool']);
  return options;
}

/** A saved config as options. Keras writes null for what is unset, and a policy for a dtype. */
export function optionsOf(config: tf.serialization.ConfigDict): tf.serialization.ConfigDict {
  const { config: policy } = (config.dtype ?? {}) as { config?: { name: string } };
  const entries = Object.entries({ ...config, ...(policy && { dtype: policy.name }) });
  // TensorFlow.js adds customObjects to every config that it loads.
  return Object.fromEntries(
    entries.filter(([name, value]) => value !== null && name !== 'customObjects'),
  );
}

/** TensorFlow.js does not export what resolves such a setting, so a dense layer does it for us. */
function resolved<T>(name: string, field: string, value: unknown): [T, stored: never] {
  try {
    const dense = tf.layers.dense({ name: 'settings', units: 1, [field]: value });
    return [dense[field as keyof typeof dense] as T, dense.getConfig()[field] as never];
  } catch (cause) {
    throw new ConfigurationError(
      `${name} must be one that tf.layers.dense takes as ${field}, got ${describe(value)}.`,
      { cause },
    );
  }
}

export function activationOf(name: Activation): {
  apply(x: tf.Tensor): tf.Tensor;
  getClassName(): string;
} {
  return resolved<ReturnType<typeof activationOf>>('activation', 'activation', name)[0];
}

/** Reads the options that `weightOptions(kind)` names. */
export function weightSettings(options: object, kind: string, usual: Initializer): WeightSettings {
  const config: tf.serialization.ConfigDict = {};
  const [initializer, regularizer, constraint] = PARTS.map((part) => {
    const given = (options as Record<string, unknown>)[kind + part] ?? undefined;
    const value = given ?? (part === 'Initializer' ? usual : undefined);
    if (value === undefined) return undefined;
    const [object, stored] = resolved<never>(kind + part, `kernel${part}`, value);
    if (given !== undefined) config[kind + part] = stored;
    return object;
  });
  return { initializer, regularizer, constraint, config };
}

export const checkFlag = (name: string, value: unknown): boolean =>
  checkChoice(name, value, [true, false]);
