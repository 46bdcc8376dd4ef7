import type * as tf from '@tensorflow/tfjs';
import { checkChoice, checkNumber, checkOptions, ConfigurationError } from '../../base/errors';
import { add, div, map, mul, sub } from '../../compiler/graph/arithmetic';
import type { Node } from '../../compiler/graph/node';
import type { Gradients, Operands, Rule, Slot } from './rule';
import { ScheduledOptimizer } from './scheduled';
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

  protected ruleAt(rate: number, gradients: Gradients): Rule {
    if (gradients.squares === 'disposed') {
      throw new ConfigurationError(
        'The private second moments of these gradients were disposed. Keep the whole result of noise.add until applyGradients returns.',
      );
    }
    const { beta1, beta2, epsilon, weightDecay } = this.config;
    const time = this.iterations + 1;
    // Both start-up corrections are folded into two scalars, which saves passes over the tensors.
    const root = Math.sqrt(1 - beta2 ** time);
    this.trackNoise(gradients);
    return {
      signature: 'corrected adam',
      settings: {
        beta1,
        beta2,
        rest1: 1 - beta1,
        rest2: 1 - beta2,
        step: (-rate * root) / (1 - beta1 ** time),
        guard: epsilon * root,
        shrink: 1 - rate * weightDecay,
        mean: this.noiseMeans,
        spread: this.noiseVariances.map(Math.sqrt),
      },
      slots: this.slots,
      next: correctedStep,
    };
  }

  /**
   * Follows the noise's part in each second moment. Noise of deviation s gives a squared gradient
   * the mean s² and the variance 2s⁴; a private second moment is unbiased, and has the variance of
   * its own noise.
   */
  private trackNoise({ variables, has, squares, stddev }: Gradients): void {
    const { beta2, noiseCorrection } = this.config;
    const { noiseMeans: means, noiseVariances: variances } = this;
    for (let position = 0; position < variables.length; position++) {
      if (!has(position)) continue;
      const power = stddev(position) ** 2;
      const mean = noiseCorrection && !squares ? power : 0;
      const variance = squares ? power : 2 * mean ** 2;
      while (means.length <= position) means.push(0);
      while (variances.length <= position) variances.push(0);
      means[position] = beta2 * means[position] + (1 - beta2) * mean;
      variances[position] = beta2 ** 2 * variances[position] + (1 - beta2) ** 2 * variance;
    }
  }

  getConfig(): tf.serialization.ConfigDict {
    return { learningRate: this.learningRate, ...this.config };
  }
}

/** Adam's two moving averages after a step. Each `rest` is 1 less its `beta`. */
export function movedMoments({ gradient, slots, setting }: Operands, square?: Node): Node[] {
  return [gradient, square ?? map('square', gradient)].map((value, i) =>
    add(mul(slots[i], setting(`beta${i + 1}`)), mul(value, setting(`rest${i + 1}`))),
  );
}

function correctedStep(operands: Operands): Node[] {
  const { weight, square, setting } = operands;
  const [first, second] = movedMoments(operands, square);
  // What is left is often negative, and cannot be told from zero below the noise's own spread.
  const signal = map('maximum', sub(second, setting('mean')), setting('spread'));
  const change = mul(div(first, add(map('sqrt', signal), setting('guard'))), setting('step'));
  return [add(mul(weight, setting('shrink')), change), first, second];
}
