export { kOutOfTSampler, type KOutOfTSamplerOptions } from './k-out-of-t';
export { poissonSampler, type PoissonSamplerOptions } from './poisson';
export type { Sampler, SamplerState } from './sampler';
export {
  ballsInBinsSampler,
  bMinSepSampler,
  cyclicPoissonSampler,
  sequentialSampler,
  type WholeRunSamplerOptions,
} from './whole-run';
