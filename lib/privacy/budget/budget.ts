import { checkNumber, checkOptions, ConfigurationError, describe } from '../../base/errors';
import { fits } from './fits';

/** A limit on one metric, as plain data. The field named by `metric` holds the limit. */
export type Budget = Readonly<
  | { metric: 'epsilon'; epsilon: number; delta: number }
  | { metric: 'delta'; delta: number; epsilon: number }
  | { metric: 'advantage'; advantage: number }
  | { metric: 'beta'; beta: number; alpha: number }
  | { metric: 'risk'; risk: number; prior: number }
>;

const PROBABILITY = { min: 0, max: 1 };

/** ε at most `epsilon`, at the given δ. */
export function epsilonBudget(epsilon: number, delta: number): Budget {
  return Object.freeze({
    metric: 'epsilon',
    epsilon: checkNumber('epsilon', epsilon, { min: 0 }),
    delta: checkNumber('delta', delta, { min: 0, below: 1 }),
  });
}

/** δ at most `delta`, at the given ε. */
export function deltaBudget(delta: number, epsilon: number): Budget {
  return Object.freeze({
    metric: 'delta',
    delta: checkNumber('delta', delta, { min: 0, below: 1 }),
    epsilon: checkNumber('epsilon', epsilon, { min: 0 }),
  });
}

/** A membership attack's advantage at most `advantage`. */
export function advantageBudget(advantage: number): Budget {
  return Object.freeze({
    metric: 'advantage',
    advantage: checkNumber('advantage', advantage, PROBABILITY),
  });
}

/** An attack's false negative rate at least `beta`, at the false positive rate `alpha`. */
export function betaBudget(beta: number, alpha: number): Budget {
  return Object.freeze({
    metric: 'beta',
    beta: checkNumber('beta', beta, PROBABILITY),
    alpha: checkNumber('alpha', alpha, PROBABILITY),
  });
}

/** An attacker's probability of error at least `risk`, given the prior belief `prior`. */
export function riskBudget(risk: number, prior: number): Budget {
  return Object.freeze({
    metric: 'risk',
    risk: checkNumber('risk', risk, PROBABILITY),
    prior: checkNumber('prior', prior, PROBABILITY),
  });
}

/** Checks a budget that may have been written by hand or read from JSON. */
export function checkBudget(value: unknown): Budget {
  const { metric, epsilon, delta, advantage, beta, alpha, risk, prior } = Object(value);
  const budget = new Map<unknown, () => Budget>([
    ['epsilon', () => epsilonBudget(epsilon, delta)],
    ['delta', () => deltaBudget(delta, epsilon)],
    ['advantage', () => advantageBudget(advantage)],
    ['beta', () => betaBudget(beta, alpha)],
    ['risk', () => riskBudget(risk, prior)],
  ]).get(metric)?.();
  if (!budget) {
    throw new ConfigurationError(
      `budget must come from epsilonBudget, deltaBudget, advantageBudget, betaBudget or riskBudget, got ${describe(value)}.`,
    );
  }
  checkOptions('the budget', value, Object.keys(budget));
  return budget;
}

export function limitOf(budget: Budget): number {
  return (budget as Record<string, unknown>)[budget.metric] as number;
}

/** β and risk are the attacker's errors, so their budgets are floors; the others are ceilings. */
export function isFloor({ metric }: Budget): boolean {
  return metric === 'beta' || metric === 'risk';
}

/** Whether `value`, of the budget's metric, is on the safe side of its limit. */
export function isWithin(budget: Budget, value: number): boolean {
  return isFloor(budget) ? fits(limitOf(budget), value) : fits(value, limitOf(budget));
}
