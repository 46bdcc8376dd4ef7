import * as tf from '@tensorflow/tfjs';
import {
  checkNumber,
  checkOptions,
  ConfigurationError,
  describe,
  FormatError,
} from '../../base/errors';
import { add, isFinite, mul, sub, where } from '../../compiler/graph/arithmetic';
import { finish, TensorSource } from '../finishing';
import { type Rule, RuleSink } from './rule';
import { isStoredTensor, loadTensor, type StoredTensor, storeTensor } from './stored-tensor';

export interface WeightAverageOptions {
  /** The float32 variables to average. For a model, give `model.getWeights(true)`. */
  variables: readonly tf.Variable[];
  /** What an update's weight is multiplied by at each later one. 1 is a plain mean. Default 0.99. */
  decay?: number;
}

/** A tree of JSON values and typed arrays. */
export type WeightAverageState = {
  readonly version: 1;
  readonly decay: number;
  readonly totalWeight: number;
  readonly averages: StoredTensor[];
};

/** A running average of the weights. It is post-processing, and costs no privacy. */
export interface WeightAverage {
  /** Takes in the variables' present values. Call it after each step. */
  update(): void;
  /** Writes the average into the variables. Before any update, that leaves them as they are. */
  apply(): void;
  /** Calls `use`, which must not be async, with the average in the variables, and then undoes that. */
  with<T>(use: () => T): T;
  /** A copy of the average so far, for a checkpoint. */
  state(): WeightAverageState;
  /** Goes on from an earlier `state()`. */
  restore(state: WeightAverageState): void;
  /** Frees the average's own tensors. The variables are left alone. */
  dispose(): void;
}

/**
 * Starts a running average of the weights, for a loop of your own. `train` has an option for it.
 */
export function weightAverage(options: WeightAverageOptions): WeightAverage {
  checkOptions('weightAverage', options, ['variables', 'decay']);
  const { variables, decay = 0.99 } = options;
  const isWeight = (value: unknown): boolean =>
    value instanceof tf.Variable && value.dtype === 'float32';
  if (!Array.isArray(variables) || !variables.every(isWeight)) {
    throw new ConfigurationError(
      'variables must be an array of float32 tf.Variable. For a model, use model.getWeights(true).',
    );
  }
  return new RunningAverage([...variables], checkNumber('decay', decay, { min: 0, max: 1 }));
}

/** An average of finite weights is finite, even where their difference is not. */
const approach: Rule['next'] = ({ weight: average, gradient: value, setting }) => {
  const share = setting('share');
  const near = add(average, mul(sub(value, average), share));
  return [where(isFinite(near), near, add(mul(average, sub(1, share)), mul(value, share)))];
};

class RunningAverage implements WeightAverage {
  readonly #variables: tf.Variable[];
  readonly #decay: number;
  #averages?: tf.Variable[];
  /** Dividing by this, and not by its limit, keeps the initial weights out of the average. */
  #totalWeight = 0;

  constructor(variables: tf.Variable[], decay: number) {
    this.#variables = variables;
    this.#decay = decay;
    this.#averages = tf.tidy(() =>
      variables.map((variable) => tf.zerosLike(variable).variable(false)),
    );
  }

  get #live(): tf.Variable[] {
    if (this.#averages) return this.#averages;
    throw new ConfigurationError('This weight average has been disposed.');
  }

  update(): void {
    const averages = this.#live;
    if (this.#variables.some(({ isDisposed }) => isDisposed)) {
      throw new ConfigurationError('A variable of this weight average has been disposed.');
    }
    this.#totalWeight = this.#decay * this.#totalWeight + 1;
    const settings = { share: 1 / this.#totalWeight };
    const rule = { signature: 'average', settings, slots: [], next: approach };
    finish(new TensorSource([this.#variables]), new RuleSink(rule, averages));
  }

  apply(): void {
    const averages = this.#live;
    if (this.#totalWeight > 0) this.#assign(averages);
  }

  with<T>(use: () => T): T {
    const own = this.#variables.map((variable) => variable.clone());
    try {
      this.apply();
      return use();
    } finally {
      this.#assign(own);
      tf.dispose(own);
    }
  }

  #assign(values: tf.Tensor[]): void {
    this.#variables.forEach((variable, position) => variable.assign(values[position]));
  }

  state(): WeightAverageState {
    const averages = this.#live.map(storeTensor);
    return { version: 1, decay: this.#decay, totalWeight: this.#totalWeight, averages };
  }

  restore(state: WeightAverageState): void {
    if (state?.version !== 1) {
      throw new FormatError(
        `A weight average's state has version 1, got ${describe(state?.version)}.`,
      );
    }
    const { decay, totalWeight, averages } = state;
    const intact = Array.isArray(averages) && averages.every(isStoredTensor);
    if (!intact || !Number.isFinite(totalWeight) || totalWeight < 0) {
      throw new FormatError(
        "The weight average's state is damaged: a part is missing or malformed.",
      );
    }
    const live = this.#live;
    const fits = ({ shape }: StoredTensor, position: number): boolean =>
      tf.util.arraysEqual(shape, live[position].shape);
    if (decay !== this.#decay || averages.length !== live.length || !averages.every(fits)) {
      throw new ConfigurationError(
        'The state is of a weight average with another decay or other variables. Resume with the same settings.',
      );
    }
    tf.tidy(() =>
      live.forEach((average, position) => average.assign(loadTensor(averages[position]))),
    );
    this.#totalWeight = totalWeight;
  }

  dispose(): void {
    tf.dispose(this.#averages);
    this.#averages = undefined;
  }
}
