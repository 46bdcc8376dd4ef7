// Exact amounts. A number stands for the decimal that it prints as, so 0.1 and 0.2 make exactly 0.3.
import Big from 'big.js';

/** Its own constructor, so that no other user of big.js can change how division rounds. */
export const Decimal = Big();
Decimal.RM = Big.roundUp;
Decimal.DP = 40;

/** A double holds any decimal of this many digits, and prints it back unchanged. */
const DIGITS = 15;

function toNumber(exact: Big, rounding: Big.RoundingMode): number {
  const nearest = exact.toNumber();
  return exact.eq(nearest) ? nearest : exact.prec(DIGITS, rounding).toNumber();
}

/** A number that is at least the non-negative `exact`. */
export function numberAbove(exact: Big): number {
  return toNumber(exact, Big.roundUp);
}

/** A number that is at most the non-negative `exact`. */
export function numberBelow(exact: Big): number {
  return toNumber(exact, Big.roundDown);
}
