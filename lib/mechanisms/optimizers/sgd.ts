import * as tf from '@tensorflow/tfjs';
import { checkChoice, checkNumber, checkOptions } from '../../base/errors';
import { ScheduledOptimizer, type Slot, type Update } from './scheduled';
import { checkLearningRate, type LearningRate } from './schedules';

export interface SgdOptions {
  /** It multiplies the noised mean of the clipped gradients. There is no default. */
  learningRate: LearningRate;
  /** Heavy-ball momentum, in [0, 1). The default is 0. */
  momentum?: number;
  /** Whether the momentum looks one step ahead, as Nesterov's does. The default is false. */
  nesterov?: boolean;
}

/** Gradient descent, as `tf.train.momentum`, with a learning rate that may follow a schedule. */
export function sgd(options: SgdOptions): tf.Optimizer {
  return new Sgd(options);
}

export class Sgd extends ScheduledOptimizer {
  static readonly className = 'HushgradSgd';
  private readonly momentum: number;
  private readonly nesterov: boolean;
  private readonly velocities: Slot[] = [];

  constructor(options: SgdOptions) {
    checkOptions('sgd', options, ['learningRate', 'momentum', 'nesterov']);
    super(checkLearningRate(options.learningRate));
    const { momentum = 0, nesterov = false } = options;
    this.momentum = checkNumber('momentum', momentum, { min: 0, below: 1 });
    this.nesterov = checkChoice('nesterov', nesterov, [true, false]);
  }

  protected get slots(): Slot[][] {
    return this.momentum > 0 ? [this.velocities] : [];
  }

  protected beginStep(rate: number): Update {
    const step = tf.scalar(-rate);
    if (this.momentum === 0) {
      return (variable, gradient) => variable.assign(tf.add(tf.mul(step, gradient), variable));
    }
    const momentum = tf.scalar(this.momentum);
    return (variable, gradient, position) => {
      const velocity = this.velocities[position].variable;
      velocity.assign(tf.add(tf.mul(momentum, velocity), gradient));
      const direction = this.nesterov ? tf.add(tf.mul(momentum, velocity), gradient) : velocity;
      variable.assign(tf.add(tf.mul(step, direction), variable));
    };
  }

  getConfig(): tf.serialization.ConfigDict {
    const { learningRate, momentum, nesterov } = this;
    return { learningRate, momentum, nesterov };
  }
}
