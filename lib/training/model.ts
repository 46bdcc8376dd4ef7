import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe } from '../errors';
import type { Signature } from './data/table';
import type { Link } from './losses';
import { type Prediction, applyLayers } from './output-layers';

/** A plain function over variables. It is given a list when the data has a list of inputs. */
export interface FunctionModel {
  readonly variables: readonly tf.Variable[];
  apply(x: tf.Tensor | tf.Tensor[], options: { training: boolean }): tf.Tensor | tf.Tensor[];
}

/** What training needs of a model, whichever kind it is. */
export interface Trainee extends Signature {
  /** The variables that learn, each once. */
  readonly variables: tf.Variable[];
  readonly frozen: tf.Variable[];
  /** The structure, without the names that differ from one construction to the next. */
  architecture(): unknown;
  predict(
    inputs: tf.Tensor[],
    links: (output: number) => Link | undefined,
    training: boolean,
  ): Prediction;
  /** The gradient of the weight regularisers, if any. It depends on the weights alone. */
  readonly penaltyGradients?: () => tf.NamedTensorMap;
  /** Projects the weights back onto their constraints. */
  constrain(): void;
}

interface Constrained {
  readonly constraint?: { apply(weights: tf.Tensor): tf.Tensor } | null;
}

function variablesOf(weights: tf.LayerVariable[]): tf.Variable[] {
  return [...new Set(weights.map((weight) => weight.read() as tf.Variable))];
}

function layerOutline(layer: tf.layers.Layer): unknown {
  if (layer instanceof tf.LayersModel) return layer.layers.map(layerOutline);
  // Initial values are overwritten on resuming, and names carry a counter.
  const skipped = /^name$|Initializer$/;
  const config = JSON.stringify(layer.getConfig(), (field, value: unknown) =>
    skipped.test(field) ? undefined : value,
  );
  return `${layer.getClassName()} ${config}`;
}

function fromLayers(model: tf.LayersModel): Trainee {
  if (model.outputs.length === 0) throw new ConfigurationError('The model has no layers.');
  if (!model.built) model.build(model.inputs[0].shape);
  const variables = variablesOf(model.trainableWeights).filter((variable) => variable.trainable);
  const constrained = [...new Set(model.trainableWeights)].flatMap((weight) => {
    const { constraint } = weight as unknown as Constrained;
    return constraint ? [{ constraint, variable: weight.read() as tf.Variable }] : [];
  });
  // variableGrads throws when nothing is connected, as when only frozen layers are regularised.
  const penalty = (): tf.Scalar =>
    tf.addN([
      ...model.calculateLosses(),
      variables[0].flatten().slice(0, 1).sum().mul(0),
    ]) as tf.Scalar;
  return {
    variables,
    frozen: variablesOf(model.weights).filter((variable) => !variables.includes(variable)),
    inputs: model.inputs.map(({ shape }) => shape.slice(1)),
    outputs: model.outputs.map(({ shape }) => shape.slice(1)),
    architecture: () => layerOutline(model),
    predict: (inputs, links, training) => applyLayers(model, inputs, links, training),
    penaltyGradients: tf.tidy(() => model.calculateLosses().length > 0)
      ? () => tf.variableGrads(penalty, variables).grads
      : undefined,
    constrain() {
      for (const { constraint, variable } of constrained) {
        variable.assign(constraint.apply(variable));
      }
    },
  };
}

function fromFunction(model: FunctionModel): Trainee {
  const all = [...new Set(model.variables)];
  const stray = all.findIndex((variable) => !(variable instanceof tf.Variable));
  if (stray >= 0) {
    throw new ConfigurationError(
      `model.variables[${stray}] is not a variable. Make it with tf.variable().`,
    );
  }
  return {
    variables: all.filter((variable) => variable.trainable),
    frozen: all.filter((variable) => !variable.trainable),
    architecture: () => String(model.apply),
    predict(inputs, _links, training) {
      const outputs = [model.apply(inputs.length === 1 ? inputs[0] : inputs, { training })].flat();
      if (!outputs.every((output) => output instanceof tf.Tensor)) {
        throw new ConfigurationError('model.apply must return a tensor or a list of tensors.');
      }
      return { outputs, masks: [] };
    },
    constrain() {},
  };
}

export function toTrainee(model: tf.LayersModel | FunctionModel): Trainee {
  const isLayers = model instanceof tf.LayersModel;
  if (!isLayers && !(Array.isArray(model?.variables) && typeof model.apply === 'function')) {
    throw new ConfigurationError(
      `model must be a tf.LayersModel or { variables, apply(x) }, got ${describe(model)}.`,
    );
  }
  const trainee = isLayers ? fromLayers(model) : fromFunction(model);
  if (trainee.variables.length === 0) {
    throw new ConfigurationError('The model has no trainable variables. Unfreeze at least one.');
  }
  return trainee;
}
