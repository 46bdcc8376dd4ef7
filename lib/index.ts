// The entry point hushgrad. Importing it registers the native backend.
import './backend';

export { mpiWorld, RankError } from './distributed';
export {
  AccountingError,
  BudgetExceededError,
  CalibrationError,
  ConfigurationError,
  FormatError,
  HushgradError,
  InstallationError,
  UnsupportedModelError,
} from './errors';
export { groupNormalization, type GroupNormalizationOptions } from './layers/group-normalization';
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
} from './optimizers';
export { foldIn, key, type Key, split } from './random';
export * from './training';
export { vmap, type VmapOptions } from './transform/vmap';
