import type { ClipNorm } from '../../mechanisms/clipping';
import {
  ConfigurationError,
  checkChoice,
  checkInteger,
  checkNumber,
  checkOptions,
  describe,
} from '../../base/errors';
import { type NoiseAllocation, checkAllocation } from '../../mechanisms/noise/allocation';
import { type Strategy, checkStrategy } from '../strategies';

/** How batches are drawn. A bare name stands for `{ kind: name }`. */
export type Sampling =
  | { readonly kind: 'poisson'; readonly truncatedBatchSize?: number }
  | { readonly kind: 'kOutOfT'; readonly allocation?: 'block' | 'total' }
  | { readonly kind: 'cyclicPoisson' | 'ballsInBins' | 'bMinSep' | 'sequential' };

/** How each record's gradient is bounded. A bare name stands for `{ kind: name }`. */
export type Clipping =
  | { readonly kind: 'fixed' }
  | { readonly kind: 'auto'; readonly gamma?: number }
  | {
      readonly kind: 'adaptive';
      readonly fractionNoiseStd?: number;
      readonly targetClippedFraction?: number;
      readonly learningRate?: number;
      readonly minClipNorm?: number;
      readonly maxClipNorm?: number;
    };

export interface Privacy {
  /** The budget. Alone, it sets the noise; with `noiseMultiplier`, it limits the steps. */
  epsilon?: number;
  delta: number;
  noiseMultiplier?: number;
  /** The bound on one record's gradient. With adaptive clipping it is the first bound. */
  clipNorm?: ClipNorm;
  clipping?: Clipping | Clipping['kind'];
  sampling?: Sampling | Sampling['kind'];
  /** Correlates the noise across steps (DP-FTRL). Without one, the noise is independent (DP-SGD). */
  strategy?: Strategy | 'auto';
  /** The bytes of noise buffers that `strategy: 'auto'` may use. The default is 1 GiB. */
  memoryLimit?: number;
  /** How noise is shared out between groups, and between gradients and second moments. */
  allocation?: NoiseAllocation;
  /** Also releases the squared gradients, for `adam` and `adamW`, within the same ε. */
  secondMoments?: boolean;
}

/** Privacy options that have been checked, with the short forms written out. */
export interface CheckedPrivacy extends Readonly<Privacy> {
  readonly clipping: Clipping;
  readonly sampling?: Sampling;
  readonly secondMoments: boolean;
}

const PRIVACY_OPTIONS = [
  'epsilon',
  'delta',
  'noiseMultiplier',
  'clipNorm',
  'clipping',
  'sampling',
  'strategy',
  'memoryLimit',
  'allocation',
  'secondMoments',
];

const SAMPLING_OPTIONS: Record<Sampling['kind'], string[]> = {
  poisson: ['truncatedBatchSize'],
  kOutOfT: ['allocation'],
  cyclicPoisson: [],
  ballsInBins: [],
  bMinSep: [],
  sequential: [],
};

const CLIPPING_OPTIONS: Record<Clipping['kind'], string[]> = {
  fixed: [],
  auto: ['gamma'],
  adaptive: [
    'fractionNoiseStd',
    'targetClippedFraction',
    'learningRate',
    'minClipNorm',
    'maxClipNorm',
  ],
};

function checkVariant<T extends { kind: string }>(
  name: string,
  given: T | T['kind'],
  variants: Record<T['kind'], string[]>,
): T {
  const variant = (typeof given === 'object' && given ? { ...given } : { kind: given }) as T;
  const kind: T['kind'] = checkChoice(name, variant.kind, Object.keys(variants));
  checkOptions(`${name} '${kind}'`, variant, ['kind', ...variants[kind]]);
  return variant;
}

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

function checkStrategyChoice(privacy: CheckedPrivacy): void {
  const { strategy, memoryLimit, clipping } = privacy;
  if (strategy !== undefined && clipping.kind === 'adaptive') {
    throw new ConfigurationError(
      'Correlated noise needs one bound for the whole run, so privacy.strategy cannot go with ' +
        "adaptive clipping. Use clipping 'fixed' or 'auto', or leave the strategy out.",
    );
  }
  if (strategy !== 'auto') {
    if (strategy !== undefined) checkStrategy("privacy.strategy, unless it is 'auto',", strategy);
    if (memoryLimit === undefined) return;
    throw new ConfigurationError("privacy.memoryLimit applies only to strategy: 'auto'.");
  }
  if (memoryLimit !== undefined) checkInteger('privacy.memoryLimit', memoryLimit, { min: 0 });
  if (privacy.noiseMultiplier !== undefined || privacy.sampling !== undefined) {
    throw new ConfigurationError(
      "strategy: 'auto' chooses the noise and the sampler for a budget. Give privacy.epsilon, " +
        'and leave out noiseMultiplier and sampling.',
    );
  }
}

/** `extras` are further options that the caller checks itself. */
export function checkPrivacy(given: Privacy, extras: readonly string[] = []): CheckedPrivacy {
  checkOptions('privacy', given, [...PRIVACY_OPTIONS, ...extras]);
  const { epsilon, noiseMultiplier, clipNorm, sampling, strategy, memoryLimit } = given;
  const { clipping = 'fixed', secondMoments = false } = given;
  if (epsilon === undefined && noiseMultiplier === undefined) {
    throw new ConfigurationError('privacy needs epsilon, noiseMultiplier, or both.');
  }
  if (epsilon !== undefined) checkNumber('privacy.epsilon', epsilon, { above: 0 });
  if (noiseMultiplier !== undefined) {
    checkNumber('privacy.noiseMultiplier', noiseMultiplier, { min: 0 });
  }
  if (clipNorm !== undefined) checkClipNorm(clipNorm);
  const hint = 'It should be well below 1 / datasetSize.';
  const privacy: CheckedPrivacy = {
    epsilon,
    delta: checkNumber('privacy.delta', given.delta, { above: 0, below: 1 }, hint),
    noiseMultiplier,
    clipNorm,
    clipping: checkVariant<Clipping>('privacy.clipping', clipping, CLIPPING_OPTIONS),
    sampling:
      sampling === undefined
        ? undefined
        : checkVariant<Sampling>('privacy.sampling', sampling, SAMPLING_OPTIONS),
    strategy,
    memoryLimit,
    allocation: checkAllocation(given.allocation),
    secondMoments: checkChoice('privacy.secondMoments', secondMoments, [true, false]),
  };
  checkStrategyChoice(privacy);
  return privacy;
}
