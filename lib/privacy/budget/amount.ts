// A number stands for the decimal that it prints as, so 0.1 and 0.2 make exactly 0.3.
import Big from 'big.js';

export interface Cost {
  readonly epsilon: number;
  readonly delta: number;
}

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

/** An exact (ε, δ). */
export class Amount {
  readonly epsilon: Big;
  readonly delta: Big;

  constructor(epsilon: Big.BigSource, delta: Big.BigSource) {
    this.epsilon = Decimal(epsilon);
    this.delta = Decimal(delta);
  }

  plus({ epsilon, delta }: Amount): Amount {
    return new Amount(this.epsilon.plus(epsilon), this.delta.plus(delta));
  }

  minus({ epsilon, delta }: Amount): Amount {
    return new Amount(this.epsilon.minus(epsilon), this.delta.minus(delta));
  }

  fitsIn({ epsilon, delta }: Amount): boolean {
    return this.epsilon.lte(epsilon) && this.delta.lte(delta);
  }

  /** For what is spent. */
  roundedUp(): Cost {
    return { epsilon: numberAbove(this.epsilon), delta: numberAbove(this.delta) };
  }

  /** For what remains, which can then always be reserved. */
  roundedDown(): Cost {
    return { epsilon: numberBelow(this.epsilon), delta: numberBelow(this.delta) };
  }

  toString(): string {
    return `ε = ${this.epsilon}, δ = ${this.delta}`;
  }
}
