/**
 * The clippers, independent noise and samplers of DP-SGD, for a training loop of your own.
 * @module
 */
export {
  adaptiveClippedGrad,
  type AdaptiveClipOptions,
  type AdaptiveClipper,
  autoClippedGrad,
  type AutoClipOptions,
  type ClipNorm,
  type ClipOptions,
  type Clipped,
  clippedGrad,
  type Clipper,
} from './mechanisms/clipping';
export {
  gaussianNoise,
  type GaussianNoiseOptions,
  type Noise,
  type Noised,
} from './mechanisms/noise';
export {
  kOutOfTSampler,
  type KOutOfTSamplerOptions,
  poissonSampler,
  type PoissonSamplerOptions,
  type Sampler,
} from './mechanisms/sampling';
