/** Noise and update as one program, for the optimizers whose rules are known. */
import * as tf from '@tensorflow/tfjs';
import { add, div, map, mul, sub } from '../../compiler/graph/arithmetic';
import type { Clipped } from '../clipping/clipped';
import type { FeedingNoise } from '../noise/noise';
import { movedMoments } from './adam';
import { addSlots, type Gradients, type Rule, RuleSink, type Slot } from './rule';
import { ScheduledOptimizer } from './scheduled';
import { descentRule, momentumRule } from './sgd';

// TensorFlow.js's private properties. Its steps read the scalars `c` and `m`, and so must these:
// they need not be what `learningRate` and `momentum` say.
interface TfSgd {
  c: tf.Scalar;
}

interface TfMomentum extends TfSgd {
  m: tf.Scalar;
  useNesterov: boolean;
  accumulations: Slot[];
}

interface TfAdam extends Record<'learningRate' | 'beta1' | 'beta2' | 'epsilon', number> {
  accBeta1: tf.Variable;
  accBeta2: tf.Variable;
  accumulatedFirstMoment: Slot[];
  accumulatedSecondMoment: Slot[];
}

function beginMomentum(optimizer: TfMomentum, { variables }: Gradients): Rule {
  const { c, m, useNesterov, accumulations } = optimizer;
  addSlots(accumulations, variables, '/momentum');
  return momentumRule({ step: c, momentum: m }, useNesterov, accumulations);
}

function beginAdam(optimizer: TfAdam, { variables }: Gradients): Rule {
  const { learningRate, beta1, beta2, epsilon, accBeta1, accBeta2 } = optimizer;
  addSlots(optimizer.accumulatedFirstMoment, variables, '/m');
  addSlots(optimizer.accumulatedSecondMoment, variables, '/v');
  const [rest1, rest2] = [1 - beta1, 1 - beta2];
  return {
    signature: 'adam',
    settings: { beta1, beta2, rest1, rest2, accBeta1, accBeta2, epsilon, step: -learningRate },
    slots: [optimizer.accumulatedFirstMoment, optimizer.accumulatedSecondMoment],
    next(operands) {
      const { weight, setting } = operands;
      const [first, second] = movedMoments(operands);
      const mean = div(first, sub(1, setting('accBeta1')));
      const root = map('sqrt', div(second, sub(1, setting('accBeta2'))));
      const change = mul(div(mean, add(root, setting('epsilon'))), setting('step'));
      return [add(change, weight), first, second];
    },
    after: (setting) => ({
      accBeta1: mul(setting('accBeta1'), setting('beta1')),
      accBeta2: mul(setting('accBeta2'), setting('beta2')),
    }),
  };
}

/** By the method that each stands for, so that an optimizer which overrides it has its own called. */
const beginnings = new Map<unknown, (optimizer: never, gradients: Gradients) => Rule>([
  [ScheduledOptimizer.prototype.applyGradients, ScheduledOptimizer.beginStep],
  [tf.SGDOptimizer.prototype.applyGradients, ({ c }: TfSgd) => descentRule(c)],
  [tf.MomentumOptimizer.prototype.applyGradients, beginMomentum],
  [tf.AdamOptimizer.prototype.applyGradients, beginAdam],
]);

export function canFuse(optimizer: tf.Optimizer): boolean {
  return beginnings.has(optimizer.applyGradients);
}

/** Does what `applyGradients` does with the noised sum plus `penalties`, if `canFuse` allows it. */
export function takeFusedStep(
  optimizer: tf.Optimizer,
  noise: FeedingNoise,
  clipped: Clipped,
  penalties?: tf.NamedTensorMap,
): void {
  const begin = beginnings.get(optimizer.applyGradients)!;
  noise.feed(clipped, ({ streams }, stddevs) => {
    const { registeredVariables } = tf.engine();
    const variables = streams[0].map(({ name }) => registeredVariables[name] as tf.Variable);
    const rule = begin(optimizer as never, {
      variables,
      has: () => true,
      squares: streams.length > 1 ? 'given' : undefined,
      stddev: (position) => stddevs[streams[streams.length - 1][position].block],
    });
    return new RuleSink(rule, variables, penalties && variables.map(({ name }) => penalties[name]));
  });
  (optimizer as unknown as { incrementIterations(): void }).incrementIterations();
}
