import type { FixedCost } from '../budget/fixed-cost';

/** A privacy loss distribution: `masses[i]` lies at the loss `(offset + i) * step`. */
export interface Masses {
  readonly step: number;
  readonly offset: number;
  readonly masses: Float64Array;
  readonly infinityMass: number;
}

/** Pessimistic distributions for the removal and for the addition of one record. */
export interface MassesPair {
  readonly remove: Masses;
  readonly add: Masses;
}

/** The pairs of output laws that the addon can put on a grid. `sigma` is per unit of sensitivity. */
export type Mechanism =
  | { type: 'gaussian'; sigma: number }
  | { type: 'laplace'; epsilon: number }
  | { type: 'epsDelta'; epsilon: number; delta: number }
  | { type: 'discreteLaplace'; scale: number; sensitivity: number }
  | { type: 'discreteGaussian'; sigma: number; sensitivity: number }
  /** A Gaussian shifted by a Binomial(trials, rate) count. */
  | { type: 'binomialMixture'; sigma: number; rate: number; trials: number }
  | { type: 'truncatedPoisson'; sigma: number; rate: number; cap: number; datasetSize: number }
  /** A Gaussian in one of `steps` steps, chosen uniformly. */
  | { type: 'allocation'; sigma: number; steps: number }
  | ({ type: 'masses' } & MassesPair);

/** `count` independent uses of a mechanism. */
export interface MechanismUse {
  readonly mechanism: Mechanism;
  readonly count: number;
  /** Of one use, where the mechanism has one (ε, δ). The addon does not read it. */
  readonly cost?: FixedCost;
}
