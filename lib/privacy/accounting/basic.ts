import { checkOptions } from '../../base/errors';
import { type DpProcess, processOf } from './process';

/** Releases nothing. */
export function identity(): DpProcess {
  return processOf({ kind: 'identity' });
}

/** Releases the data with no protection. */
export function nonprivate(): DpProcess {
  return processOf({ kind: 'nonprivate' });
}

/** Any mechanism known only to be (ε, δ)-differentially private. `delta` is 0 by default. */
export function epsDelta(epsilon: number, delta = 0): DpProcess {
  return processOf({ kind: 'epsDelta', epsilon, delta });
}

/** A release of pure `epsilon` that sets the parameters of what it is composed with. */
export function raisedLoss(epsilon: number): DpProcess {
  return processOf({ kind: 'raisedLoss', epsilon });
}

/** Laplace noise whose scale is `noiseMultiplier` times the L1 sensitivity. */
export function laplace(noiseMultiplier: number): DpProcess {
  return processOf({ kind: 'laplace', noiseMultiplier });
}

/** Integer noise with P(x) ∝ exp(−|x| / scale), on one integer that a record moves by `sensitivity`. */
export function discreteLaplace(options: { scale: number; sensitivity?: number }): DpProcess {
  checkOptions('discreteLaplace', options, ['scale', 'sensitivity']);
  const { scale, sensitivity = 1 } = options;
  return processOf({ kind: 'discreteLaplace', scale, sensitivity });
}

/** Integer noise with P(x) ∝ exp(−x² / 2σ²), on one integer that a record moves by `sensitivity`. */
export function discreteGaussian(options: { sigma: number; sensitivity?: number }): DpProcess {
  checkOptions('discreteGaussian', options, ['sigma', 'sensitivity']);
  const { sigma, sensitivity = 1 } = options;
  return processOf({ kind: 'discreteGaussian', sigma, sensitivity });
}
