import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe } from '../../base/errors';
import { type Noised, releaseOf } from '../noise';
import { type LearningRate, rateAt } from './schedules';

/** A tensor that an optimizer keeps for one variable, in the form that TensorFlow.js's own use. */
export interface Slot {
  originalName: string;
  variable: tf.Variable;
}

type NamedTensor = { name: string; tensor: tf.Tensor };

/** Updates the variable at `position`, within a tidy of its own. */
export type Update = (variable: tf.Variable, gradient: tf.Tensor, position: number) => void;

/** What hushgrad's optimizers share: a schedule, and state that is kept by position and checked. */
export abstract class ScheduledOptimizer extends tf.Optimizer {
  /** The names of the variables, from the first step since the slots were made or restored. */
  private names?: string[];
  #disposed = false;

  constructor(readonly learningRate: LearningRate) {
    super();
  }

  static isDisposed(optimizer: tf.Optimizer): boolean {
    return #disposed in optimizer && optimizer.#disposed;
  }

  /** Each kind of slot, with one a variable once a step has been taken. */
  protected abstract get slots(): Slot[][];

  /** Makes what a step's variables share. `noised` is there if the gradients came from our noise. */
  protected abstract beginStep(rate: number, noised: Noised | undefined): Update;

  override applyGradients(gradients: tf.NamedTensorMap | NamedTensor[]): void {
    if (this.#disposed) throw new ConfigurationError('This optimizer has been disposed.');
    if (typeof gradients !== 'object' || gradients === null) {
      throw new ConfigurationError(
        `applyGradients needs a map from variable name to gradient, got ${describe(gradients)}.`,
      );
    }
    const list = Array.isArray(gradients)
      ? gradients
      : Object.keys(gradients).map((name) => ({ name, tensor: gradients[name] }));
    // Everything is checked first, so that a refused step changes nothing.
    const variables = list.map(variableOf);
    this.#checkOrder(variables);
    tf.tidy(() => {
      const update = this.beginStep(
        rateAt(this.learningRate, this.iterations),
        releaseOf(gradients),
      );
      this.#makeSlots(variables);
      list.forEach(({ tensor }, position) => {
        // minimize() passes no tensor for a variable that the loss does not depend on.
        if (tensor != null) tf.tidy(() => update(variables[position], tensor, position));
      });
    });
    this.incrementIterations();
  }

  /** Another order would apply one variable's momentum to another. */
  #checkOrder(variables: tf.Variable[]): void {
    const [slots] = this.slots;
    if (!slots?.length) return;
    const fits = ({ name, shape }: tf.Variable, position: number): boolean =>
      tf.util.arraysEqual(shape, slots[position].variable.shape) &&
      (this.names === undefined || name === this.names[position]);
    if (variables.length !== slots.length || !variables.every(fits)) {
      throw new ConfigurationError(
        `This optimizer holds state for ${describe(slots.map((slot) => slot.originalName))}, but got gradients for ${describe(variables.map(({ name }) => name))}. Pass the same variables in the same order at every step, and use one optimizer a model.`,
      );
    }
  }

  #makeSlots(variables: tf.Variable[]): void {
    this.names ??= variables.map(({ name }) => name);
    for (const slots of this.slots) {
      for (const variable of variables.slice(slots.length)) {
        slots.push({
          originalName: variable.name,
          variable: tf.zerosLike(variable).variable(false),
        });
      }
    }
  }

  override dispose(): void {
    this.#disposed = true;
    for (const slots of this.slots) slots.splice(0).forEach(({ variable }) => variable.dispose());
  }

  static override fromConfig<T extends tf.serialization.Serializable>(
    cls: tf.serialization.SerializableConstructor<T>,
    config: tf.serialization.ConfigDict,
  ): T {
    return new cls(config);
  }
}

function variableOf({ name, tensor }: NamedTensor): tf.Variable {
  const variable: unknown = tf.engine().registeredVariables[name];
  if (!(variable instanceof tf.Variable)) {
    throw new ConfigurationError(
      `There is no variable named ${describe(name)}. applyGradients needs a map from variable name to gradient, such as noise.add(clipped).grads.`,
    );
  }
  const usable = tensor instanceof tf.Tensor && !tensor.isDisposed;
  if (tensor != null && !(usable && tf.util.arraysEqual(tensor.shape, variable.shape))) {
    throw new ConfigurationError(
      `The gradient of ${describe(name)} must be a tensor of shape [${variable.shape}] that has not been disposed.`,
    );
  }
  return variable;
}
