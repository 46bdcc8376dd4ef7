export { adaptiveClippedGrad } from './adaptive';
export type { AdaptiveClipOptions, AdaptiveClipper } from './adaptive';
export type { BoundedSum, Clipped, GroupBound } from './clipped';
export type { Clipper, ClipperState } from './clipper';
export { autoClippedGrad, clippedGrad } from './fixed';
export type { AutoClipOptions } from './fixed';
export type { ClipNorm, ClipOptions } from './options';
export type { Loss, WeightedLoss } from './traced-loss';
