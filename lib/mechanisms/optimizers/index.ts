export { adam, type AdamOptions, adamW, type AdamWOptions } from './adam';
export {
  weightAverage,
  type WeightAverage,
  type WeightAverageOptions,
  type WeightAverageState,
} from './average';
export {
  adoptHyperparameters,
  checkOptimizer,
  describeOptimizer,
  type OptimizerDescription,
  workloadOf,
} from './description';
export { canFuse, takeFusedStep } from './fused';
export {
  checkLearns,
  checkNotDisposed,
  checkStaysFinite,
  disposeWholly,
  twinOf,
} from './readiness';
export {
  cosine,
  type DecayOptions,
  type LearningRate,
  linear,
  type Schedule,
  warmup,
  type WarmupOptions,
} from './schedules';
export { sgd, type SgdOptions } from './sgd';
export {
  holdsStateOfOthers,
  isKnownOptimizer,
  optimizerDigest,
  optimizerState,
  type OptimizerState,
  restoreOptimizer,
  slotCount,
  slotsHeld,
} from './state';
