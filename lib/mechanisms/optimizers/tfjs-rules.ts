/** The rules of TensorFlow.js's optimizers, on the state that their own `applyGradients` keeps. */
import * as tf from '@tensorflow/tfjs';
import { add, div, map, mul, sub } from '../../compiler/graph/arithmetic';
import type { Node } from '../../compiler/graph/node';
import { movedMoments } from './adam';
import { addSlots, type Gradients, type Operands, type Rule, type Slot } from './rule';
import { descentRule, momentumRule } from './sgd';

// TensorFlow.js's private properties. Its steps read the rate from the scalar `c`, and so must these.
interface TfSgd {
  c: tf.Scalar;
}

interface TfMomentum extends TfSgd {
  momentum: number;
  useNesterov: boolean;
  accumulations: Slot[];
}

interface TfMoments extends Record<'learningRate' | 'beta1' | 'beta2' | 'epsilon', number> {
  accBeta1: tf.Variable;
  accumulatedFirstMoment: Slot[];
}

interface TfAdam extends TfMoments {
  accBeta2: tf.Variable;
  accumulatedSecondMoment: Slot[];
}

interface TfAdamax extends TfMoments {
  decay: number;
  iteration: tf.Variable;
  accumulatedWeightedInfNorm: Slot[];
}

interface TfRmsProp extends Record<'learningRate' | 'decay' | 'momentum' | 'epsilon', number> {
  centered: boolean;
  accumulatedMeanSquares: Slot[];
  accumulatedMoments: Slot[];
  accumulatedMeanGrads: Slot[];
}

interface TfAdadelta extends Record<'learningRate' | 'rho' | 'epsilon', number> {
  accumulatedGrads: Slot[];
  accumulatedUpdates: Slot[];
}

/**
 * The least normal float32, and so the least epsilon. With none, a gradient of zero gives 0 / 0, and
 * one whose square underflows gives infinity.
 */
const TINY = 2 ** -126;

const decayed = (mean: Node, value: Node, { setting }: Operands): Node =>
  add(mul(mean, setting('decay')), mul(value, setting('rest')));

/** It reads `momentum`, which `setMomentum` sets and TensorFlow.js's own step never looks at. */
function beginMomentum(optimizer: TfMomentum, { variables }: Gradients): Rule {
  const { c, momentum, useNesterov, accumulations } = optimizer;
  addSlots(accumulations, variables, '/momentum');
  return momentumRule({ step: c, momentum }, useNesterov, accumulations);
}

function beginAdam(optimizer: TfAdam, { variables }: Gradients): Rule {
  const { learningRate, beta1, beta2, accBeta1, accBeta2 } = optimizer;
  addSlots(optimizer.accumulatedFirstMoment, variables, '/m');
  addSlots(optimizer.accumulatedSecondMoment, variables, '/v');
  const [rest1, rest2] = [1 - beta1, 1 - beta2];
  const epsilon = Math.max(optimizer.epsilon, Math.sqrt(TINY));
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

function beginAdamax(optimizer: TfAdamax, { variables }: Gradients): Rule {
  const { learningRate, beta1, beta2, decay, iteration, accBeta1 } = optimizer;
  addSlots(optimizer.accumulatedFirstMoment, variables, '/m');
  addSlots(optimizer.accumulatedWeightedInfNorm, variables, '/v');
  const [rest1, step, epsilon] = [1 - beta1, -learningRate, Math.max(optimizer.epsilon, TINY)];
  return {
    signature: 'adamax',
    settings: { beta1, beta2, rest1, decay, iteration, accBeta1, epsilon, step },
    slots: [optimizer.accumulatedFirstMoment, optimizer.accumulatedWeightedInfNorm],
    next({ weight, gradient, slots, setting }) {
      const first = add(mul(slots[0], setting('beta1')), mul(gradient, setting('rest1')));
      const largest = map('maximum', mul(slots[1], setting('beta2')), map('abs', gradient));
      const slowed = div(setting('step'), add(mul(setting('iteration'), setting('decay')), 1));
      const direction = div(first, add(largest, setting('epsilon')));
      const change = mul(div(slowed, sub(1, setting('accBeta1'))), direction);
      return [add(change, weight), first, largest];
    },
    after: (setting) => ({
      iteration: add(setting('iteration'), 1),
      accBeta1: mul(setting('accBeta1'), setting('beta1')),
    }),
  };
}

/**
 * When centred, TensorFlow.js's own step subtracts epsilon from the variance, and so takes the root of
 * a negative number wherever the gradient is small or steady. Rounding can do the same.
 */
function beginRmsProp(optimizer: TfRmsProp, { variables }: Gradients): Rule {
  const { learningRate, decay, momentum, centered } = optimizer;
  const slots = [optimizer.accumulatedMeanSquares, optimizer.accumulatedMoments];
  if (centered) slots.push(optimizer.accumulatedMeanGrads);
  slots.forEach((kind, i) => addSlots(kind, variables, ['/rms', '/momentum', '/mg'][i]));
  const epsilon = Math.max(optimizer.epsilon, TINY);
  return {
    signature: centered ? 'centred rmsprop' : 'rmsprop',
    settings: { learningRate, decay, rest: 1 - decay, momentum, epsilon },
    slots,
    next(operands) {
      const { weight, gradient, slots, setting } = operands;
      const square = decayed(slots[0], map('square', gradient), operands);
      const mean = centered ? decayed(slots[2], gradient, operands) : undefined;
      const spread = mean ? varianceOf(square, mean) : square;
      const root = map('sqrt', add(spread, setting('epsilon')));
      const change = div(mul(gradient, setting('learningRate')), root);
      const velocity = add(mul(slots[1], setting('momentum')), change);
      return [sub(weight, velocity), square, velocity, ...(mean ? [mean] : [])];
    },
  };
}

/** Below one rounding of the mean square, the difference says only that the variance is that small. */
const varianceOf = (square: Node, mean: Node): Node =>
  map('maximum', sub(square, map('square', mean)), mul(square, 2 ** -24));

/** As in TensorFlow.js, the divisor is the mean square from before this gradient. */
function beginAdadelta(optimizer: TfAdadelta, { variables }: Gradients): Rule {
  const { learningRate, rho, accumulatedGrads, accumulatedUpdates } = optimizer;
  addSlots(accumulatedGrads, variables, '/accum_grad');
  addSlots(accumulatedUpdates, variables, '/accum_var');
  const epsilon = Math.max(optimizer.epsilon, TINY);
  return {
    signature: 'adadelta',
    settings: { step: -learningRate, decay: rho, rest: 1 - rho, epsilon },
    slots: [accumulatedGrads, accumulatedUpdates],
    next(operands) {
      const { weight, gradient, slots, setting } = operands;
      const [ofGrads, ofUpdates] = slots.map((slot) => map('sqrt', add(slot, setting('epsilon'))));
      const update = mul(div(ofUpdates, ofGrads), gradient);
      return [
        add(mul(update, setting('step')), weight),
        ...[gradient, update].map((value, i) => decayed(slots[i], map('square', value), operands)),
      ];
    },
  };
}

/** Checks and readies a step, for the caller to take and to count. */
export type Beginning = (optimizer: never, gradients: Gradients) => Rule;

/** Each with the method that it stands for. */
export const TFJS_RULES: [method: unknown, begin: Beginning][] = [
  [tf.SGDOptimizer.prototype.applyGradients, ({ c }: TfSgd) => descentRule(c)],
  [tf.MomentumOptimizer.prototype.applyGradients, beginMomentum],
  [tf.AdamOptimizer.prototype.applyGradients, beginAdam],
  [tf.AdamaxOptimizer.prototype.applyGradients, beginAdamax],
  [tf.RMSPropOptimizer.prototype.applyGradients, beginRmsProp],
  [tf.AdadeltaOptimizer.prototype.applyGradients, beginAdadelta],
];
