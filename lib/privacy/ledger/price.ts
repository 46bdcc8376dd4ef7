import { checkNumber, ConfigurationError } from '../../base/errors';
import { Decimal } from '../../base/numerics/decimal';
import type { DpProcess } from '../accounting';
import { fixedCostOf } from '../accounting/basic-kinds';
import { termsOf } from '../accounting/process';
import { Amount } from '../budget/amount';

/** The sum of the fixed costs of a process's terms, if they all have one. */
function fixedPriceOf({ data }: DpProcess): Amount | undefined {
  const amounts = termsOf(data).map(({ process, count }) => {
    const cost = fixedCostOf(process);
    if (cost?.divisor === 0) unbounded();
    return cost && Amount.of({ cost, count });
  });
  return amounts.reduce((total, amount) => amount && total?.plus(amount));
}

function unbounded(): never {
  throw new ConfigurationError(
    'The mechanism has no finite ε at this δ, so no budget covers it. Add noise, or raise delta.',
  );
}

/** The charge for an accountant's bound. A Monte Carlo bound's chance of being wrong joins δ. */
export function priceOfBound(epsilon: number, delta: number, failureProbability: number): Amount {
  if (epsilon === Infinity) unbounded();
  return new Amount(epsilon, Decimal(delta).plus(failureProbability));
}

/** The charge for `process`: its fixed cost, or the accountant's ε at `delta`. */
export function priceOf(process: DpProcess, delta: number | undefined): Amount {
  if (delta !== undefined) checkNumber('delta', delta, { min: 0, below: 1 });
  const fixed = fixedPriceOf(process);
  if (fixed?.fitsIn(Amount.ZERO)) {
    throw new ConfigurationError('A release must cost more than zero, got ε = 0, δ = 0.');
  }
  if (delta === undefined) {
    if (fixed) return fixed;
    throw new ConfigurationError(
      `This ${process.data.kind} process has no single (ε, δ). Give the delta at which to charge it, such as delta: 1e-6.`,
    );
  }
  const epsilon = process.epsilonAt(delta);
  const bound = priceOfBound(epsilon, delta, process.failureProbability());
  // The accountant rounds up, so it can be a last digit above a cost that is exact.
  return fixed?.fitsIn(bound) ? fixed : bound;
}
