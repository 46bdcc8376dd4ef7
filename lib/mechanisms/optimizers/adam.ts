import * as tf from '@tensorflow/tfjs';
import { checkChoice, checkNumber, checkOptions, ConfigurationError } from '../../base/errors';
import type { Noised } from '../noise';
import { ScheduledOptimizer, type Slot, type Update } from './scheduled';
import { checkLearningRate, type LearningRate } from './schedules';

export interface AdamOptions {
  /** The default is 0.001. */
  learningRate?: LearningRate;
  /** The default is 0.9. */
  beta1?: number;
  /** The default is 0.999. */
  beta2?: number;
  /** The default is 1e-8. */
  epsilon?: number;
  /** Whether to take the noise's variance out of the second moment. The default is true. */
  noiseCorrection?: boolean;
}

export interface AdamWOptions extends AdamOptions {
  /** Each step shrinks the weights by this times the learning rate. The default is 0.01. */
  weightDecay?: number;
}

const ADAM_OPTIONS = ['learningRate', 'beta1', 'beta2', 'epsilon', 'noiseCorrection'];

/** Adam that allows for the noise in its gradients, and uses private second moments if given. */
export function adam(options: AdamOptions = {}): tf.Optimizer {
  checkOptions('adam', options, ADAM_OPTIONS);
  return new Adam({ ...options, weightDecay: 0 });
}

/** `adam` with decoupled weight decay. */
export function adamW(options: AdamWOptions = {}): tf.Optimizer {
  return new Adam(options);
}

export class Adam extends ScheduledOptimizer {
  static readonly className = 'HushgradAdam';
  private readonly config: Required<Omit<AdamWOptions, 'learningRate'>>;
  private readonly firstMoments: Slot[] = [];
  private readonly secondMoments: Slot[] = [];
  /** For each variable, the mean and the variance that noise alone gives its second moment. */
  private readonly noiseMeans: number[] = [];
  private readonly noiseVariances: number[] = [];

  constructor(options: AdamWOptions) {
    checkOptions('adamW', options, [...ADAM_OPTIONS, 'weightDecay']);
    const { learningRate = 0.001, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8 } = options;
    const { noiseCorrection = true, weightDecay = 0.01 } = options;
    super(checkLearningRate(learningRate));
    this.config = {
      beta1: checkNumber('beta1', beta1, { min: 0, below: 1 }),
      beta2: checkNumber('beta2', beta2, { min: 0, below: 1 }),
      epsilon: checkNumber('epsilon', epsilon, { min: 1e-30 }),
      noiseCorrection: checkChoice('noiseCorrection', noiseCorrection, [true, false]),
      weightDecay: checkNumber('weightDecay', weightDecay, { min: 0 }),
    };
  }

  protected get slots(): Slot[][] {
    return [this.firstMoments, this.secondMoments];
  }

  protected beginStep(rate: number, noised: Noised | undefined): Update {
    const squares = noised?.secondMoments?.grads;
    if (squares && Object.values(squares).some((tensor) => tensor.isDisposed)) {
      throw new ConfigurationError(
        'The private second moments of these gradients were disposed. Keep the whole result of noise.add until applyGradients returns.',
      );
    }
    const { beta1, beta2, epsilon, weightDecay } = this.config;
    const time = this.iterations + 1;
    // Both start-up corrections are folded into two scalars, which saves passes over the tensors.
    const root = Math.sqrt(1 - beta2 ** time);
    const step = tf.scalar((-rate * root) / (1 - beta1 ** time));
    const guard = tf.scalar(epsilon * root);
    const shrink = weightDecay > 0 ? tf.scalar(1 - rate * weightDecay) : undefined;
    const [average1, average2] = [movingAverage(beta1), movingAverage(beta2)];

    return (variable, gradient, position) => {
      const first = this.firstMoments[position].variable;
      const second = this.secondMoments[position].variable;
      average1(first, gradient);
      average2(second, squares?.[variable.name] ?? tf.square(gradient));

      const [mean, spread] = this.trackNoise(position, variable.name, noised);
      let signal: tf.Tensor = second;
      if (mean > 0) signal = tf.sub(signal, mean);
      // What is left is often negative, and cannot be told from zero below the noise's own spread.
      if (spread > 0 || squares) signal = tf.maximum(signal, spread);
      const change = tf.mul(tf.div(first, tf.add(tf.sqrt(signal), guard)), step);
      variable.assign(tf.add(shrink ? tf.mul(variable, shrink) : variable, change));
    };
  }

  /**
   * The mean and the standard deviation of the noise's part in a second moment. Noise of deviation
   * s gives a squared gradient the mean s² and the variance 2s⁴; a private second moment is
   * unbiased, and has the variance of its own noise.
   */
  private trackNoise(position: number, name: string, noised?: Noised): [number, number] {
    const { beta2, noiseCorrection } = this.config;
    let [mean, variance] = [0, 0];
    if (noised?.secondMoments) {
      variance = (noised.secondMoments.stddevs[name] ?? 0) ** 2;
    } else if (noised && noiseCorrection) {
      mean = (noised.stddevs[name] ?? 0) ** 2;
      variance = 2 * mean ** 2;
    }
    const { noiseMeans: means, noiseVariances: variances } = this;
    for (const values of [means, variances]) while (values.length <= position) values.push(0);
    means[position] = beta2 * means[position] + (1 - beta2) * mean;
    variances[position] = beta2 ** 2 * variances[position] + (1 - beta2) ** 2 * variance;
    return [means[position], Math.sqrt(variances[position])];
  }

  getConfig(): tf.serialization.ConfigDict {
    return { learningRate: this.learningRate, ...this.config };
  }
}

function movingAverage(beta: number): (average: tf.Variable, value: tf.Tensor) => void {
  const [kept, added] = [tf.scalar(beta), tf.scalar(1 - beta)];
  return (average, value) => average.assign(tf.add(tf.mul(average, kept), tf.mul(value, added)));
}
