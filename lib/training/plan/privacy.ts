import { ConfigurationError, checkNumber, checkOptions, describe } from '../../base/errors';
import type { ClipNorm } from '../../mechanisms/clipping';
import { type NoiseAllocation, checkAllocation } from '../../mechanisms/noise/allocation';
import {
  type CheckedPricing,
  type PricingOptions,
  checkPricing,
} from '../../privacy/planning/options';

/** The budget of a run, and the mechanism that spends it. */
export interface Privacy extends PricingOptions {
  /** The bound on one record's gradient. With adaptive clipping it is the first bound. */
  clipNorm?: ClipNorm;
  /** How noise is shared out between groups, and between gradients and second moments. */
  allocation?: NoiseAllocation;
}

/** Privacy options that have been checked, with the short forms written out. */
export type CheckedPrivacy = CheckedPricing & Readonly<Pick<Privacy, 'clipNorm' | 'allocation'>>;

/** Whether the groups cover the variables is for the clipper to say, once it has them. */
function checkClipNorm(clipNorm: ClipNorm): void {
  if (!Array.isArray(clipNorm) || clipNorm.length === 0) {
    checkNumber('privacy.clipNorm', clipNorm, { above: 0 });
    return;
  }
  clipNorm.forEach((group, index) => {
    const name = `privacy.clipNorm[${index}]`;
    checkOptions(name, group, ['variables', 'clipNorm']);
    checkNumber(`${name}.clipNorm`, group.clipNorm, { above: 0 });
    if (!Array.isArray(group.variables)) {
      throw new ConfigurationError(
        `${name}.variables must be a list of variables, got ${describe(group.variables)}.`,
      );
    }
  });
}

/** `extras` are further options that the caller checks itself. */
export function checkPrivacy(given: Privacy, extras: readonly string[] = []): CheckedPrivacy {
  const pricing = checkPricing(given, ['clipNorm', 'allocation', ...extras]);
  const { clipNorm } = given;
  if (clipNorm !== undefined) checkClipNorm(clipNorm);
  return { ...pricing, clipNorm, allocation: checkAllocation(given.allocation) };
}

export function requireClipNorm({ clipNorm }: CheckedPrivacy): ClipNorm {
  if (clipNorm !== undefined) return clipNorm;
  throw new ConfigurationError(
    "privacy.clipNorm is needed: the bound on one record's gradient, often between 0.1 and 1.",
  );
}

export function clipGroupsOf({ clipNorm }: CheckedPrivacy): number {
  return Array.isArray(clipNorm) ? clipNorm.length : 1;
}
