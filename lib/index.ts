// The entry point hushgrad. Importing it registers the native backend.
import './tfjs/backends';

export { mpiWorld, RankError } from './mechanisms/mpi';
export {
  AccountingError,
  BudgetExceededError,
  CalibrationError,
  ConfigurationError,
  FormatError,
  HushgradError,
  InstallationError,
  UnsupportedModelError,
} from './base/errors';
export {
  groupNormalization,
  type GroupNormalizationOptions,
} from './tfjs/layers/group-normalization';
export {
  adam,
  type AdamOptions,
  adamW,
  type AdamWOptions,
  cosine,
  type LearningRate,
  linear,
  type Schedule,
  sgd,
  type SgdOptions,
  warmup,
  weightAverage,
  type WeightAverage,
} from './mechanisms/optimizers';
export { foldIn, key, type Key, split } from './base/random';
export * from './training';
export { vmap, type VmapOptions } from './tfjs/vmap';
