// The entry point hushgrad/dpftrl: the parts of DP-FTRL, for a training loop of one's own.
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
