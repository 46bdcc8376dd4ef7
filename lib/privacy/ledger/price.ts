import type Big from 'big.js';
import type { DpProcess, ProcessData } from '../accounting';
import { checkNumber, ConfigurationError } from '../../base/errors';
import { Amount, Decimal } from '../budget/amount';

/** The one (ε, δ) that `runs` of a process are known by, where it has one. Quotients round up. */
function pairOf(data: ProcessData, runs = 1): Amount | undefined {
  const times = (value: number): Big => Decimal(value).times(runs);
  switch (data.kind) {
    case 'identity':
      return new Amount(0, 0);
    case 'epsDelta':
      return new Amount(times(data.epsilon), times(data.delta));
    case 'laplace':
      return pureCost(times(1), data.noiseMultiplier);
    case 'discreteLaplace':
      return pureCost(times(data.sensitivity), data.scale);
    case 'composition':
      return data.terms.reduce<Amount | undefined>(
        (total, { process, count }) => {
          const pair = pairOf(process, runs * count);
          return pair && total?.plus(pair);
        },
        new Amount(0, 0),
      );
    default:
      return undefined;
  }
}

function pureCost(sensitivity: Big, scale: number): Amount {
  return scale > 0 ? new Amount(sensitivity.div(scale), 0) : unbounded();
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

/** The charge for `process`: its own pair, or the accountant's ε at `delta`. */
export function priceOf(process: DpProcess, delta: number | undefined): Amount {
  if (delta !== undefined) checkNumber('delta', delta, { min: 0, below: 1 });
  const pair = pairOf(process.data);
  if (pair?.fitsIn(new Amount(0, 0))) {
    throw new ConfigurationError('A release must cost more than zero, got ε = 0, δ = 0.');
  }
  if (delta === undefined) {
    if (pair) return pair;
    throw new ConfigurationError(
      `This ${process.data.kind} process has no single (ε, δ). Give the delta at which to charge it, such as delta: 1e-6.`,
    );
  }
  const epsilon = process.epsilonAt(delta);
  const bound = priceOfBound(epsilon, delta, process.failureProbability());
  // The accountant rounds up, so it can be a last digit above a pair that is exact.
  return pair?.fitsIn(bound) ? pair : bound;
}
