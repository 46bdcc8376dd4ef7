export { adam, type AdamOptions, adamW, type AdamWOptions } from './adam';
export {
  weightAverage,
  type WeightAverage,
  type WeightAverageOptions,
  type WeightAverageState,
} from './average';
export {
  checkOptimizer,
  describeOptimizer,
  type OptimizerDescription,
  workloadOf,
} from './description';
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
export { optimizerState, type OptimizerState, restoreOptimizer } from './state';
