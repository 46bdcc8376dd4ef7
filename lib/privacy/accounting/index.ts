// The entry point hushgrad/accounting. Nothing that it imports may load TensorFlow.js.
export {
  AccountingError,
  BudgetExceededError,
  CalibrationError,
  ConfigurationError,
  FormatError,
  HushgradError,
  InstallationError,
  UnsupportedModelError,
} from '../../base/errors';
export { Accountant, type AccountantJSON } from './accountant';
export {
  discreteGaussian,
  discreteLaplace,
  epsDelta,
  identity,
  laplace,
  nonprivate,
} from './basic';
export {
  advantageBudget,
  betaBudget,
  type Budget,
  deltaBudget,
  epsilonBudget,
  riskBudget,
} from './budget';
export { calibrate, calibrateAsync, type Calibration, type CalibrationOptions } from './calibrate';
export * as dpftrl from './dpftrl';
export * as dpsgd from './dpsgd';
export type { ProcessData } from './kinds';
export type { LossDistribution, Pld } from './metrics';
export {
  cached,
  compose,
  type DpProcess,
  processFromJSON,
  type ProcessJSON,
  repeat,
} from './process';
export { type AsyncOverrides, type Overrides, setDiscretization, type Settings } from './settings';
export {
  bandMfStrategy,
  bisrStrategy,
  bltStrategy,
  bsrStrategy,
  identityStrategy,
  lambdaCgdStrategy,
  type Participation,
  type Strategy,
} from '../strategies';
