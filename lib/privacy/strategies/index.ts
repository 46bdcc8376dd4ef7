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
export {
  type BandMfOptions,
  type BisrOptions,
  type BltOptions,
  type BsrOptions,
  checkRecipe,
  type LambdaCgdOptions,
  type Recipe,
} from './recipes';
export { largestColumnNorm, sensitivityOf } from './sensitivity';
export { checkResolvedStrategy } from './stored';
export * from './strategy';
export { expectedError, type Workload } from './workload';
