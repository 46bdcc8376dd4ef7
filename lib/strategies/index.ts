export {
  bandCount,
  bufferCount,
  inverseColumn,
  inverseRowNorms,
  outputScales,
  type Recurrence,
  type ResolvedStrategy,
  type StrategyName,
  toeplitzColumn,
} from './matrix';
export { checkParticipation, checkSteps, type Participation } from './participation';
export type {
  BandMfOptions,
  BisrOptions,
  BltOptions,
  BsrOptions,
  LambdaCgdOptions,
  Recipe,
} from './recipes';
export { largestColumnNorm, sensitivityOf } from './sensitivity';
export { checkResolvedStrategy } from './stored';
export * from './strategy';
export { expectedError, type Workload } from './workload';
