import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe } from '../../base/errors';
import { sameShape } from '../../compiler/graph/node';
import { finish, TensorSource } from '../finishing';
import { releaseOf } from '../noise';
import { addSlots, type Gradients, type Rule, RuleSink, type Slot } from './rule';
import { type LearningRate, rateAt } from './schedules';

type NamedTensor = { name: string; tensor: tf.Tensor };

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

  /** The rule of the step that is about to be taken. */
  protected abstract ruleAt(rate: number, gradients: Gradients): Rule;

  /** Checks and readies a step, for the caller to take and to count. */
  static beginStep(optimizer: ScheduledOptimizer, gradients: Gradients): Rule {
    optimizer.#checkLive();
    const { variables } = gradients;
    optimizer.#checkOrder(variables);
    const rule = optimizer.ruleAt(rateAt(optimizer.learningRate, optimizer.iterations), gradients);
    optimizer.names ??= variables.map(({ name }) => name);
    for (const slots of rule.slots) addSlots(slots, variables, '');
    return rule;
  }

  override applyGradients(gradients: tf.NamedTensorMap | NamedTensor[]): void {
    this.#checkLive();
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
    const noised = releaseOf(gradients);
    const stddevs = (noised?.secondMoments ?? noised)?.stddevs;
    const squares =
      noised?.secondMoments && list.map(({ name }) => noised.secondMoments!.grads[name]);
    // minimize() passes no tensor for a variable that the loss does not depend on.
    const tensors = list.map(({ tensor }) => tensor);
    const rule = ScheduledOptimizer.beginStep(this, {
      variables,
      has: (position) => tensors[position] != null,
      squares: squares && (squares.some((tensor) => tensor?.isDisposed) ? 'disposed' : 'given'),
      stddev: (position) => stddevs?.[variables[position].name] ?? 0,
    });
    const sink = new RuleSink(rule, variables);
    const update = (floats: tf.Tensor[]): void =>
      finish(new TensorSource(squares ? [floats, squares] : [floats]), sink);
    if (tensors.every((tensor) => !tensor || tensor.dtype === 'float32')) update(tensors);
    else tf.tidy(() => update(tensors.map((tensor) => tensor && tf.cast(tensor, 'float32'))));
    this.incrementIterations();
  }

  #checkLive(): void {
    if (this.#disposed) throw new ConfigurationError('This optimizer has been disposed.');
  }

  /** Another order would apply one variable's momentum to another. */
  #checkOrder(variables: readonly tf.Variable[]): void {
    const [slots] = this.slots;
    if (!slots?.length) return;
    const fits = ({ name, shape }: tf.Variable, position: number): boolean =>
      sameShape(shape, slots[position].variable.shape) &&
      (this.names === undefined || name === this.names[position]);
    if (variables.length !== slots.length || !variables.every(fits)) {
      throw new ConfigurationError(
        `This optimizer holds state for ${describe(slots.map((slot) => slot.originalName))}, but got gradients for ${describe(variables.map(({ name }) => name))}. Pass the same variables in the same order at every step, and use one optimizer a model.`,
      );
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

// Each of TensorFlow.js's exports is behind two getters, which a small model's step would feel.
const { engine, Tensor, Variable } = tf;

function variableOf({ name, tensor }: NamedTensor): tf.Variable {
  const variable: unknown = engine().registeredVariables[name];
  if (!(variable instanceof Variable)) {
    throw new ConfigurationError(
      `There is no variable named ${describe(name)}. applyGradients needs a map from variable name to gradient, such as noise.add(clipped).grads.`,
    );
  }
  if (tensor != null && variable.dtype !== 'float32') {
    throw new ConfigurationError(
      `Only a float32 variable can be trained, but ${describe(name)} is ${variable.dtype}. Leave it out of the gradients.`,
    );
  }
  const usable = tensor instanceof Tensor && !tensor.isDisposed;
  if (tensor != null && !(usable && sameShape(tensor.shape, variable.shape))) {
    throw new ConfigurationError(
      `The gradient of ${describe(name)} must be a tensor of shape [${variable.shape}] that has not been disposed.`,
    );
  }
  return variable;
}
