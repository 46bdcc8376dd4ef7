import type * as tf from '@tensorflow/tfjs';
import { checkChoice, checkNumber, checkOptions } from '../../base/errors';
import { add, mul } from '../../compiler/graph/arithmetic';
import type { Rule, Slot } from './rule';
import { ScheduledOptimizer } from './scheduled';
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

/** `step` is minus the learning rate. */
export function descentRule(step: number | tf.Tensor): Rule {
  const signature = typeof step === 'number' ? 'descent' : 'descent by a tensor';
  return { signature, settings: { step }, slots: [], next: descend };
}

const descend: Rule['next'] = ({ weight, gradient, setting }) => [
  add(mul(setting('step'), gradient), weight),
];

export function momentumRule(
  settings: { step: number | tf.Tensor; momentum: number },
  nesterov: boolean,
  velocities: Slot[],
): Rule {
  return {
    signature: `${nesterov ? 'nesterov' : 'momentum'} by ${typeof settings.step}`,
    settings,
    slots: [velocities],
    next({ weight, gradient, slots: [before], setting }) {
      const velocity = add(mul(setting('momentum'), before), gradient);
      const direction = nesterov ? add(mul(setting('momentum'), velocity), gradient) : velocity;
      return [add(mul(setting('step'), direction), weight), velocity];
    },
  };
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

  protected ruleAt(rate: number): Rule {
    const { momentum, nesterov, velocities } = this;
    if (momentum === 0) return descentRule(-rate);
    return momentumRule({ step: -rate, momentum }, nesterov, velocities);
  }

  getConfig(): tf.serialization.ConfigDict {
    const { learningRate, momentum, nesterov } = this;
    return { learningRate, momentum, nesterov };
  }
}
