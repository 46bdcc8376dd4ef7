/**
 * The clippers, correlated noise and samplers of DP-FTRL, for a training loop of your own. The
 * noise and the sampler are made from one whole-run process.
 * @module
 */
export {
  autoClippedGrad,
  type AutoClipOptions,
  type ClipNorm,
  type ClipOptions,
  type Clipped,
  clippedGrad,
  type Clipper,
} from './mechanisms/clipping';
export {
  mfGaussianNoise,
  type MfGaussianNoiseOptions,
  type Noise,
  type Noised,
} from './mechanisms/noise';
export {
  ballsInBinsSampler,
  bMinSepSampler,
  cyclicPoissonSampler,
  type Sampler,
  sequentialSampler,
  type WholeRunSamplerOptions,
} from './mechanisms/sampling';
