import type Big from 'big.js';
import { Decimal, numberAbove, numberBelow } from '../../base/numerics/decimal';
import type { Cost } from './cost';
import { fits } from './fits';
import type { Releases } from './fixed-cost';

/** A cost in exact decimals, which can be stored as text and added up any number of times. */
export class Amount {
  static readonly ZERO = new Amount(0, 0);

  readonly epsilon: Big;
  readonly delta: Big;

  constructor(epsilon: Big.BigSource, delta: Big.BigSource) {
    this.epsilon = Decimal(epsilon);
    this.delta = Decimal(delta);
  }

  /** Exact, except that a quotient such as a third rounds up. The divisor must not be 0. */
  static of({ cost: { epsilon, divisor, delta }, count }: Releases): Amount {
    const total = Decimal(epsilon).times(count);
    // A division keeps only so many places, which a tiny ε can exceed.
    return new Amount(divisor === 1 ? total : total.div(divisor), Decimal(delta).times(count));
  }

  plus({ epsilon, delta }: Amount): Amount {
    return new Amount(this.epsilon.plus(epsilon), this.delta.plus(delta));
  }

  minus({ epsilon, delta }: Amount): Amount {
    return new Amount(this.epsilon.minus(epsilon), this.delta.minus(delta));
  }

  fitsIn({ epsilon, delta }: Amount): boolean {
    return fits(this.epsilon, epsilon) && fits(this.delta, delta);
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
