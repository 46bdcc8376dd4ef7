export { type CanaryScores, canaryScores } from './canary-scores';
export { type CoinFlip, coinFlip, type CoinFlipOptions } from './coin-flip';
export type { EpsDeltaBound } from './eps-delta';
export type { GdpBound } from './gdp';
export { gradientScores, lossScores } from './model-scores';
export { type Estimate, oneRun, type OneRunOptions } from './one-run';
export { plotScores, plotTradeOff } from './plots';
